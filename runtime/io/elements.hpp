// Moves elements between tensors and the bytes of files. Whatever has to be converted, reordered or
// moved between devices goes a few megabytes at a time, so there is never a second full copy.
#pragma once

#include <bit>
#include <tenon/encodings.hpp>
#include <tenon/tensor.hpp>

#include "io/extent.hpp"
#include "io/output.hpp"

namespace tenon::io {

/// Fills a tensor of any layout, dtype and device from elements in row-major order.
void read_elements(ExtentReader& source, DType dtype, std::endian byte_order, const Tensor& target,
                   bool allow_overflow);

/// The same for a row-major tensor, from whole blocks of an encoding.
void decode_elements(ExtentReader& source, const encodings::Encoding& encoding,
                     const Tensor& target, bool allow_overflow);

/// A frozen view of a file's row-major elements, which must be aligned and in the host's byte
/// order.
Tensor map_elements(const Runtime& runtime, const InputFile& file, std::uint64_t offset,
                    DType dtype, const Shape& shape);

/// Appends a tensor's elements as `dtype`, little-endian and in row-major order.
void write_elements(const Tensor& source, DType dtype, Output& target, bool allow_overflow);

}  // namespace tenon::io
