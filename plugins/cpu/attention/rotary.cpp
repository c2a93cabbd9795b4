// The kernel of rotary_embedding.
#include <algorithm>

#include "attention/kernels.hpp"
#include "attention/stack.hpp"
#include "copy/axes.hpp"
#include "engine/parallel.hpp"
#include "engine/whole_call.hpp"
#include "kernels/kernels.hpp"

namespace tenon::cpu {
namespace {

template <int step>
void turn_pairs(float* target, const float* x, const float* cosines, const float* sines,
                std::int64_t pairs) {
  const std::int64_t partner = step == 2 ? 1 : pairs;
#pragma omp simd
  for (std::int64_t i = 0; i < pairs; ++i) {
    const float first = x[step * i];
    const float second = x[(step * i) + partner];
    target[step * i] = (first * cosines[i]) - (second * sines[i]);
    target[(step * i) + partner] = (first * sines[i]) + (second * cosines[i]);
  }
}

bool rotary_kernel(const WholeCall& call) {
  const TenonTensor& output = *call.raw()->outputs[0];
  if (output.rank < 2) return false;
  const std::array stacks{Stack(&output, output), Stack(call.raw()->inputs[0], output),
                          Stack(call.raw()->inputs[1], output),
                          Stack(call.raw()->inputs[2], output)};
  const auto has_plain_rows = [](const Stack& own) {
    return own.dtype() == DType::float32 && own.first().column_stride == sizeof(float);
  };
  if (!std::ranges::all_of(stacks, has_plain_rows)) return false;
  const std::int64_t rows = output.shape[output.rank - 2];
  const std::int64_t features = output.shape[output.rank - 1];
  const std::int64_t pairs = call.input(1).size(-1);
  const auto turn = call.attribute<bool>("interleaved") ? turn_pairs<2> : turn_pairs<1>;
  constexpr std::int64_t grain = 16 << 10;
  share_out(call.raw()->runtime, output.count / (rows * features),
            divide_up(grain, rows * features), [&](std::int64_t begin, std::int64_t end) {
              for (std::int64_t matrix = begin; matrix < end; ++matrix) {
                const std::array blocks{stacks[0].at(matrix), stacks[1].at(matrix),
                                        stacks[2].at(matrix), stacks[3].at(matrix)};
                for (std::int64_t row = 0; row < rows; ++row) {
                  const auto at = [&](std::size_t i) {
                    return reinterpret_cast<float*>(blocks[i].data + (row * blocks[i].row_stride));
                  };
                  turn(at(0), at(1), at(2), at(3), pairs);
                  std::copy(at(1) + (2 * pairs), at(1) + features, at(0) + (2 * pairs));
                }
              }
            });
  return true;
}

}  // namespace

void register_rotary(TenonRegistry* registry, Target target) {
  register_kernel(registry, "rotary_embedding", target, whole_call<rotary_kernel>,
                  {.dtypes = DType::float32});
}

}  // namespace tenon::cpu
