// C++ numbers as operands: how they promote, and how they become 0-d tensors.
#pragma once

#include <tenon/c/plugin.h>

#include "core/tensor.hpp"

namespace tenon::dispatch {

/// A number never widens a dtype of its own kind or a higher one.
DType promote_with_number(const core::Settings& settings, DType dtype, core::Kind number);

/// A 0-d tensor in host memory. An integer that an integer dtype cannot hold is an error.
Tensor number_tensor(TenonRuntime& runtime, const TenonValue& number, DType dtype);

/// Whether arithmetic may take a number in a floating or complex dtype. 16 bits must hold it
/// exactly. Single precision may round it, but not to an infinity, a subnormal or zero.
bool suits(const TenonValue& number, DType dtype) noexcept;

/// How an elementwise call keeps its inputs' values, where promotion would change them.
struct Precision {
  /// In which it computes.
  DType dtype;
  /// The op's definition for inputs as they are, if only that will do.
  const TenonCallback* definition = nullptr;
};

/// `promoted` is the dtype that the rules give for the inputs.
Precision precision_for(const TenonOp& op, std::span<const TenonValue> inputs, DType promoted);

/// The dtype that holds a number as it is.
DType own_dtype(const TenonValue& number) noexcept;

/// The dtype for a number that is looked for among elements of `dtype`: `promoted`, if that keeps
/// the values of both.
DType dtype_for_search(const TenonValue& number, DType dtype, DType promoted);

/// As tenon_result_type.
DType result_type(std::span<const TenonValue> values);

}  // namespace tenon::dispatch
