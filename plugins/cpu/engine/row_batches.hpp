// The engine of the ops that turn each row of floating numbers into another, as softmax does. It
// sees to layouts, 16-bit floats, threads and streaming.
#pragma once

#include <cstddef>
#include <tenon/plugin/kernel_options.hpp>

namespace tenon::cpu {

struct WholeCall;

inline constexpr std::size_t most_batched_rows = 128;

/// Consecutive rows, which fit in the first-level cache unless there is only one.
template <class T>
struct RowBatch {
  /// It may be the same address as the input or the buffer.
  T* output;
  const T* input;
  /// Has room for the rows and one more vector.
  T* buffer;
  std::size_t count;
  std::size_t length;
  /// From `run_with_parameters`: an element for each column.
  const T* weight;
  const T* bias;
  const TenonCall* call;  ///< For its attributes.
};

struct RowFunctions {
  /// It also serves float16 and bfloat16.
  void (*for_float)(const RowBatch<float>&);
  void (*for_double)(const RowBatch<double>&);
};

inline constexpr KernelOptions row_kernel_options{.dtypes = dtypes::floating, .in_place_inputs = 1};

/// For a call whose rows lie along the axis that its attribute "axis" names.
void run_along_axis(const WholeCall& call, RowFunctions functions);

/// For one whose rows are each `length` elements in row-major order. Its second and third inputs
/// are the weight and any bias, which are ones and zeros if absent.
void run_with_parameters(const WholeCall& call, RowFunctions functions, std::int64_t length);

}  // namespace tenon::cpu
