// Checked arithmetic on shapes and strides, and questions about where elements lie.
#pragma once

#include <tenon/c/tensor.h>

#include <cstdint>
#include <span>
#include <tenon/shape.hpp>

namespace tenon::core {

using Extents = std::span<const std::int64_t>;

inline Extents extents(const Shape& shape) { return {shape.data(), shape.size()}; }

inline Extents shape_of(const TenonTensor& tensor) {
  return {tensor.shape, static_cast<std::size_t>(tensor.rank)};
}

inline Extents strides_of(const TenonTensor& tensor) {
  return {tensor.strides, static_cast<std::size_t>(tensor.rank)};
}

/// A plain loop: for the few axes of most tensors it beats a call to memcmp.
inline bool equal(Extents a, Extents b) {
  if (a.size() != b.size()) return false;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) return false;
  }
  return true;
}

/// A shape from the C ABI. A rank out of range is an error.
Extents checked_shape(const std::int64_t* shape, std::int32_t rank);

/// The number of elements. A negative size, or a size in bytes past 2^63, is an error.
std::int64_t checked_count(Extents shape, std::size_t element_size);

Strides row_major_strides(Extents shape);
bool is_row_major(Extents shape, Extents strides);

/// The bytes that a layout touches, as offsets from its first element.
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Offsets past 2^63 are an error.
ByteRange byte_range(Extents shape, Extents strides, std::size_t element_size);
ByteRange byte_range(const TenonTensor& tensor);

/// The axes from the largest stride, by magnitude, to the smallest.
Shape axes_by_stride(Extents strides);

/// The strides that repeat a tensor to fill `shape`. It is an error if it does not broadcast.
Strides broadcast_strides(const TenonTensor& tensor, Extents shape);

/// Whether two indices lead to the same element.
bool overlaps_itself(const TenonTensor& tensor);

/// Whether the tensors' ranges of bytes meet. Interleaved elements count as meeting.
bool may_overlap(const TenonTensor& a, const TenonTensor& b);

/// Whether they share a byte. If their ranges meet, it takes time for each element.
bool overlap(const TenonTensor& a, const TenonTensor& b);

/// Whether each element of one lies exactly on the same element of the other.
bool coincide(const TenonTensor& a, const TenonTensor& b);

}  // namespace tenon::core
