// Help for shape rules and for ops that give views.
#pragma once

#include <algorithm>
#include <bitset>
#include <string>
#include <tenon/tensor.hpp>

namespace tenon {

/// A tensor's shape and dtype, without its elements. A shape rule returns these, and a gradient
/// rule that takes an input as one does not keep that input's memory alive.
struct TensorSpec {
  Shape shape;
  DType dtype;
};

/// An axis counted from the start, given one that may count from the end.
inline std::size_t normalize_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) detail::fail_axis(axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

/// Which axes are chosen. Naming one twice is an error.
inline std::bitset<max_rank> normalize_axes(const Axes& axes, std::size_t rank) {
  if (axes.all()) return {(std::uint64_t{1} << rank) - 1};
  std::bitset<max_rank> chosen;
  for (const std::int64_t axis : axes.list()) {
    const std::size_t index = normalize_axis(axis, rank);
    if (chosen[index]) {
      throw Error(ErrorCode::invalid_argument,
                  "axis " + std::to_string(index) + " is named twice in " + to_string(axes.list()));
    }
    chosen[index] = true;
  }
  return chosen;
}

/// Views `base`'s storage in any layout that stays inside it, starting `byte_offset` past `base`'s
/// first element. No gradient flows through it: an op that uses it gives its own rule.
inline Tensor strided_view(const Tensor& base, const TensorSpec& spec, const Strides& strides,
                           std::int64_t byte_offset = 0) {
  if (strides.size() != spec.shape.size()) {
    throw Error(ErrorCode::shape, "the strides " + to_string(strides) +
                                      " do not have one entry for each axis of " +
                                      to_string(spec.shape));
  }
  const TenonLayout layout{sizeof(TenonLayout), static_cast<TenonDType>(spec.dtype),
                           static_cast<std::int32_t>(strides.size()), spec.shape.data(),
                           strides.data()};
  return Tensor::adopt(detail::result_of<tenon_tensor_view>(base.raw(), &layout, byte_offset));
}

}  // namespace tenon
