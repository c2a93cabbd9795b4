// Ops that join tensors, split them, roll them and replace their parts.
#pragma once

#include <optional>
#include <tenon/ops/indexing.hpp>
#include <vector>

namespace tenon {

/// Joins tensors along an axis, or with none all their elements, in their promoted dtype.
inline Tensor concat(const std::vector<Tensor>& arrays, std::optional<std::int64_t> axis = 0) {
  return detail::invoke<"concat">(Inputs(arrays).raw(), {{"axis", detail::box(axis)}});
}

/// Joins tensors of one shape along a new axis.
inline Tensor stack(const std::vector<Tensor>& arrays, std::int64_t axis = 0) {
  return detail::invoke<"stack">(Inputs(arrays).raw(), {{"axis", detail::box(axis)}});
}

/// Views of consecutive parts of an axis, whose `sizes` add up to its length.
inline std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& sizes,
                                 std::int64_t axis = 0) {
  using detail::box;
  return detail::invoke_list<"split">({box(x)}, {{"sizes", box(sizes)}, {"axis", box(axis)}});
}

/// A view of each index of an axis, which is dropped.
inline std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis = 0) {
  return detail::invoke_list<"unstack">({detail::box(x)}, {{"axis", detail::box(axis)}});
}

/// A copy of `x` in which `updates`, broadcast, replaces `slice(x, axis, part)`.
inline Tensor slice_update(const Tensor& x, const Operand& updates, std::int64_t axis,
                           const Slice& part, const UpdateOptions& options = {}) {
  using detail::box;
  return detail::invoke<"slice_update">({box(x), updates.raw()},
                                        {{"axis", box(axis)},
                                         {"start", box(part.start)},
                                         {"stop", box(part.stop)},
                                         {"step", box(part.step)},
                                         {"add", box(options.add)}},
                                        options.out);
}

/// Moves elements forward along some axes, or without any in row-major order. Those that leave
/// the end come in at the start.
inline Tensor roll(const Tensor& x, const Shape& shift, const Axes& axis = {}) {
  using detail::box;
  return detail::invoke<"roll">({box(x)}, {{"shift", box(shift)}, {"axis", box(axis)}});
}

}  // namespace tenon
