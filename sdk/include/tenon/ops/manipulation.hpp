// Ops that join tensors, split them and replace their parts.
#pragma once

#include <tenon/call.hpp>
#include <vector>

namespace tenon {

/// Joins tensors along an axis, in their promoted dtype.
inline Tensor concat(const std::vector<Tensor>& arrays, std::int64_t axis = 0) {
  const TenonAttribute attributes[] = {{"axis", detail::box(axis)}};
  return detail::call_one(
      detail::arguments(nullptr, detail::op_id<"concat">(), Inputs(arrays).raw(), attributes));
}

/// Views of consecutive parts of an axis, whose `sizes` add up to its length.
inline std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& sizes,
                                 std::int64_t axis = 0) {
  const TenonValue inputs[] = {detail::box(x)};
  const TenonAttribute attributes[] = {{"sizes", detail::box(sizes)}, {"axis", detail::box(axis)}};
  return detail::call_list(
      detail::arguments(nullptr, detail::op_id<"split">(), inputs, attributes));
}

/// A copy of `x` in which `update`, broadcast, replaces `slice(x, axis, part)`.
inline Tensor slice_update(const Tensor& x, const Tensor& update, std::int64_t axis,
                           const Slice& part) {
  using detail::box;
  return detail::invoke<"slice_update">({box(x), box(update)}, {{"axis", box(axis)},
                                                                {"start", box(part.start)},
                                                                {"stop", box(part.stop)},
                                                                {"step", box(part.step)}});
}

}  // namespace tenon
