// The shapes of encoded tensors, and their decoding in ordinary ops.
#pragma once

#include <tenon/plugin/encoding.hpp>

#include "ops/support.hpp"

namespace tenon::ops {

/// That of the numbers in some bytes. Bytes that are not whole blocks or panels are an error.
Shape decoded_shape(const Shape& bytes, const encodings::Choice& choice);

/// In float32.
Tensor decode(const Tensor& bytes, const encodings::Choice& choice);

/// For each byte of a panel's blocks in their plain order, row by row, where it lies interleaved.
std::vector<std::int64_t> interleaved_order(const encodings::Encoding& encoding);

/// Some rows of an interleaved matrix in the plain form, along one axis.
Tensor plain_rows(const Tensor& bytes, const encodings::Encoding& encoding, const Tensor& rows);

}  // namespace tenon::ops
