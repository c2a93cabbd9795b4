// Which calls a kernel takes, and in what form.
#pragma once

#include <tenon/c/plugin.h>

#include <cstddef>
#include <cstdint>
#include <tenon/dtype.hpp>

namespace tenon {

struct KernelOptions {
  /// The dtypes of the first input that it takes, unless they are given as template arguments.
  DTypeSet dtypes = dtypes::all;
  /// The highest goes first, and of equals the latest. Shipped kernels have 0.
  std::int32_t priority = 0;
  /// Has the runtime copy tensors in and out as needed, so that the kernel can ignore strides.
  bool contiguous = false;
  /// Bit `i` lets an output lie exactly on the i-th declared input, which saves a copy when a
  /// caller updates that input. No other input overlaps an output.
  std::uint32_t in_place_inputs = 0;
  /// For a backend: its first input may come as elementwise work that is still to be done, in the
  /// `program` of the TenonCall.
  bool takes_program = false;
  /// For another plugin's op that has gained arguments: how many inputs and attributes, together,
  /// the kernel is written for. By default it sees those of the op's first release. It is passed
  /// over where a later one is not at its default.
  std::size_t argument_count = 0;
  /// For a backend: it applies the `epilogue` of the TenonCall to its output, or declines.
  bool takes_epilogue = false;
  /// For a tile function: it takes about as long as copying its elements would.
  bool light = false;
};

namespace detail {

/// A kernel's C record, but for its function and state. It borrows the names.
inline TenonKernel kernel_record(const char* op, const char* device_type,
                                 const KernelOptions& options) noexcept {
  auto kernel = sized<TenonKernel>();
  kernel.op = op;
  kernel.device_type = device_type;
  kernel.dtypes = options.dtypes.bits();
  kernel.priority = options.priority;
  if (options.contiguous) kernel.flags |= TENON_KERNEL_CONTIGUOUS;
  if (options.takes_program) kernel.flags |= TENON_KERNEL_TAKES_PROGRAM;
  if (options.takes_epilogue) kernel.flags |= TENON_KERNEL_TAKES_EPILOGUE;
  if (options.light) kernel.flags |= TENON_KERNEL_LIGHT;
  kernel.in_place_inputs = options.in_place_inputs;
  kernel.argument_count = options.argument_count;
  return kernel;
}

}  // namespace detail
}  // namespace tenon
