// C++ numbers as operands: how they promote, and how they become 0-d tensors.
#pragma once

#include "core/tensor.hpp"

namespace tenon::dispatch {

/// A number never widens a dtype of its own kind or a higher one.
DType promote_with_number(const core::Settings& settings, DType dtype, core::Kind number);

/// A 0-d tensor in host memory. An integer that an integer dtype cannot hold is an error.
Tensor number_tensor(TenonRuntime& runtime, const TenonValue& number, DType dtype);

/// Whether the value is an integer, and the dtype one of integers that cannot hold it.
bool is_beyond(const TenonValue& value, DType dtype);

/// As tenon_result_type.
DType result_type(std::span<const TenonValue> values);

}  // namespace tenon::dispatch
