// arange, from which the other ops that count are defined.
#include <algorithm>
#include <cstdint>
#include <tenon/plugin/attributes.hpp>

#include "copy/moves.hpp"
#include "engine/parallel.hpp"
#include "kernels/kernels.hpp"

namespace tenon::cpu {
namespace {

constexpr int tile_size = 1024;

template <class T>
T number_as(const TenonValue& value) {
  if (value.kind == TENON_KIND_REAL) return static_cast<T>(value.as.real);
  if (value.kind == TENON_KIND_UNSIGNED) return static_cast<T>(value.as.natural);
  return static_cast<T>(value.as.integer);
}

/// Computes start + i * step in T, which wraps if it is an integer, and casts that.
template <class T>
void count_in(Target target, const TenonCall& call) {
  const bool has_stop = attribute_of(call, "stop").kind != TENON_KIND_NONE;
  const T start = has_stop ? number_as<T>(attribute_of(call, "start")) : 0;
  const T step = number_as<T>(attribute_of(call, "step"));
  const TenonTensor& output = *call.outputs[0];
  const DType dtype{output.dtype};
  const CastFunction cast = cast_function(target, dtype, dtype_of<T>);
  share_out(call.runtime, output.count, 32 * tile_size, [&](std::int64_t begin, std::int64_t end) {
    T tile[tile_size];
    for (; begin < end; begin += tile_size) {
      const auto count = static_cast<int>(std::min<std::int64_t>(tile_size, end - begin));
      const auto first = static_cast<T>(begin);
#pragma omp simd
      for (int i = 0; i < count; ++i) tile[i] = start + ((first + static_cast<T>(i)) * step);
      cast(static_cast<std::byte*>(output.data) + (begin * size_of(dtype)), tile, count);
    }
  });
}

TenonError* arange(void* state, TenonCall* call) {
  const Target target = *static_cast<const Target*>(state);
  const bool exact = dtypes::integer.contains(DType{call->outputs[0]->dtype}) &&
                     std::ranges::count(call->attributes, call->attributes + 3, TENON_KIND_REAL,
                                        &TenonValue::kind) == 0;
  return guard([&] { (exact ? count_in<std::uint64_t> : count_in<double>)(target, *call); });
}

}  // namespace

void register_creation(TenonRegistry* registry, Target target) {
  register_kernel(registry, "arange", target, arange,
                  {.dtypes = dtypes::numeric, .contiguous = true});
}

}  // namespace tenon::cpu
