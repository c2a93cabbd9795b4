// The kernel of quantized_matmul.
#include <cstring>
#include <tenon/plugin/encoding.hpp>

#include "kernels/kernels.hpp"
#include "matmul/coefficients.hpp"
#include "matmul/updates.hpp"
#include "narrow/blocks.hpp"
#include "narrow/cover.hpp"
#include "narrow/kernels.hpp"

namespace tenon::cpu {
namespace {

/// A call of quantized_matmul. All its tensors are row-major.
class EncodedProduct {
 public:
  EncodedProduct(const WholeCall& call, const encodings::Choice& choice)
      : call_(call),
        x_(address_of<const float>(call.input(0))),
        bias_(call.input(2).defined() ? address_of<const float>(call.input(2)) : nullptr),
        result_(address_of<float>(call.output())),
        depth_(call.input(0).size(-1)),
        weight_(choice.index, call.input(1).size(0), depth_),
        rows_(call.output().size() / weight_.columns) {
    const Tensor matrix = call.input(1);
    if (choice.is_interleaved) {
      weight_.use(address_of(matrix));
      return;
    }
    const auto fill = [this, index = choice.index, data = address_of(matrix),
                       length = matrix.size(1)](std::byte* target, std::int64_t panel,
                                                std::int64_t first, std::int64_t count) {
      const std::int64_t row = panel * panel_rows;
      interleave_blocks(index, target, data + (row * length) + (weight_.bytes(first) / panel_rows),
                        length, std::min<std::int64_t>(panel_rows, weight_.columns - row),
                        count * stretch / in_blocks(encodings::all[index]).elements);
    };
    weight_.make(call, matrix, choice.index, fill);
  }

  [[nodiscard]] std::int64_t rows() const { return rows_; }

  void multiply(const IntegerLoops& loops) const {
    const bool goes_by_rows = loops.row != nullptr;
    const RoundedRows x(call_, rows_, weight_.stretches, goes_by_rows ? 1 : loops.tile_rows,
                        [&](RoundedStretch* target, std::int64_t step, std::int64_t row) {
                          loops.round(target, step, x_ + (row * depth_), weight_.stretches);
                        });
    if (goes_by_rows && weight_.is_ready()) return stream(loops, x);
    cover(chunk_stretches, [&](Workspace& own, const PanelCell<float>& cell,
                               const std::byte* blocks, std::int64_t first, std::int64_t count) {
      if (!goes_by_rows) loops.unpack(own.unpacked, blocks, count);
      x.for_each_tile(cell, first, [&](float* sums, const RoundedStretch* tile) {
        if (goes_by_rows) {
          loops.row(sums, tile, blocks, count, 1, 0);
        } else {
          loops.tile(sums, tile, own.unpacked, count);
        }
      });
    });
  }

  void multiply(const FloatLoops& loops) const {
    const Updates& updates = updates_for(call_.target, DType::float32);
    constexpr std::int64_t size = sizeof(float);
    // Widened weights take four times the room.
    cover(chunk_stretches / 2,
          [&](Workspace& own, const PanelCell<float>& cell, const std::byte* blocks,
              std::int64_t first, std::int64_t count) {
            loops.unpack(own.unpacked, blocks, count);
            const float* const x = x_ + (cell.row * depth_) + (first * stretch);
            if (rows_ <= std::ssize(loops.rows))
              return loops.rows[rows_ - 1](cell.sums, x, depth_, own.unpacked, count);
            loops.widen(own.widened, own.unpacked, count);
            auto* const sums = reinterpret_cast<std::byte*>(cell.sums);
            updates.outer({.rows = cell.rows,
                           .columns = panel_rows,
                           .depth = count * stretch,
                           .left = {reinterpret_cast<const std::byte*>(x), depth_ * size, size, 0},
                           .right = {reinterpret_cast<const std::byte*>(own.widened), size,
                                     panel_rows * size, updates.tile_columns * size},
                           .result = sums,
                           .result_stride = panel_rows * size,
                           .addend = sums,
                           .addend_stride = panel_rows * size,
                           .alpha = one(DType::float32),
                           .beta = one(DType::float32),
                           .conjugate_left = false,
                           .conjugate_right = false,
                           .paired = false,
                           .upcoming = {}});
          });
  }

 private:
  using Workspace = PanelWorkspace<float>;

  void cover(std::int64_t chunk, const auto& add) const {
    cover_panels<float>(call_, weight_, rows_, chunk, add, [&](const PanelCell<float>& cell) {
      for (std::int64_t row = 0; row < cell.rows; ++row)
        store(cell.sums + (row * panel_rows), cell.row + row, cell.column);
    });
  }

  /// A few rows wait for the weight, which comes faster from several places of memory at once.
  void stream(const IntegerLoops& loops, const RoundedRows& x) const {
    constexpr std::int64_t most_streams = 4;
    constexpr std::int64_t grain = 32 << 10;
    const std::int64_t size = weight_.bytes(weight_.stretches);
    const std::byte* const blocks = weight_.read(0, 0, 0, nullptr);
    const auto add = [&](std::int64_t first, std::int64_t streams, std::int64_t step) {
      for (std::int64_t row = 0; row < rows_; ++row) {
        alignas(64) float sums[most_streams * panel_rows] = {};
        loops.row(sums, x.tile(row), blocks + (first * size), weight_.stretches, streams,
                  step * size);
        for (std::int64_t i = 0; i < streams; ++i)
          store(sums + (i * panel_rows), row, (first + (i * step)) * panel_rows);
      }
    };
    share_out(call_.raw()->runtime, weight_.panels, divide_up(grain, size + 1),
              [&](std::int64_t begin, std::int64_t end) {
                const std::int64_t length = divide_up(end - begin, most_streams);
                for (std::int64_t first = begin; first < begin + length; ++first)
                  add(first, divide_up(end - first, length), length);
              });
  }

  /// One row's sums of the panel that starts at a column.
  void store(const float* sums, std::int64_t row, std::int64_t column) const {
    float* const target = result_ + (row * weight_.columns) + column;
    const std::int64_t count = std::min<std::int64_t>(panel_rows, weight_.columns - column);
    if (bias_ != nullptr) {
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) target[i] = sums[i] + bias_[column + i];
    } else if (count == panel_rows) {
      std::memcpy(target, sums, panel_rows * sizeof(float));
    } else {
      std::copy_n(sums, count, target);
    }
  }

  const WholeCall& call_;
  const float* x_;
  const float* bias_;
  float* result_;
  std::int64_t depth_;
  PanelSource weight_;
  std::int64_t rows_;
};

bool quantized_matmul_kernel(const WholeCall& call) {
  const encodings::Choice choice(call.attribute<std::string>("encoding"));
  const Tensor x = call.input(0);
  if (x.size(-1) % stretch != 0 ||
      (call.input(2).defined() && call.input(2).dtype() != DType::float32))
    return false;
  if (!call.attribute<bool>("int8_activations")) {
    EncodedProduct(call, choice).multiply(float_loops(call.target, choice.index));
    return true;
  }
  const IntegerLoops loops = integer_loops(call.target, choice.index, x.size() < 4 * x.size(-1));
  if (loops.round == nullptr) return false;
  EncodedProduct(call, choice).multiply(loops);
  return true;
}

}  // namespace

void register_quantized_matmul(TenonRegistry* registry, Target target) {
  if (float_loops(target, 0).unpack == nullptr) return;
  register_kernel(registry, "quantized_matmul", target, whole_call<quantized_matmul_kernel>,
                  {.dtypes = DType::float32, .contiguous = true});
}

}  // namespace tenon::cpu
