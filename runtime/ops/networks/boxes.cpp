// The record of non-maximum suppression.
#include "ops/networks/networks.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

/// Boxes are judged a block at a time. The order within one is settled on the host, from the table
/// of its overlaps, and then all that it has kept strike from the rest.
constexpr std::int64_t block_size = 128;

/// For boxes as rows of their low corner, high corner and area: whether each of `a` strikes each of
/// `b`.
Tensor strikes(const Tensor& a, const Tensor& b, double threshold) {
  const auto own = [&](std::int64_t row) { return expand_dims(a[row], 1); };
  const auto shared = [&](std::int64_t axis) {
    return maximum(minimum(own(2 + axis), b[2 + axis]) - maximum(own(axis), b[axis]), 0);
  };
  const Tensor intersection = shared(0) * shared(1);
  return intersection / (own(4) + b[4] - intersection) > threshold;
}

Tensor define_suppression(const Tensor& boxes, const Tensor& scores, double threshold,
                          Bound max_count) {
  if (boxes.ndim() != 2 || boxes.size(1) != 4 || scores.shape() != Shape{boxes.size(0)}) {
    fail(ErrorCode::shape, "the boxes are {} and the scores {}, but they must be (N, 4) and (N,)",
         boxes.shape(), scores.shape());
  }
  const Tensor corners = matrix_transpose(widened(boxes.detach()));
  const Tensor low = minimum(corners[{0, 2}], corners[{2, 4}]);
  const Tensor high = maximum(corners[{0, 2}], corners[{2, 4}]);
  const Tensor table = concat({low, high, prod(high - low, 0, {.keepdims = true})});

  std::vector<std::int64_t> kept;
  const auto is_full = [&] { return max_count && std::ssize(kept) >= *max_count; };
  Tensor waiting = argsort(scores.detach(), {}, {.descending = true});
  while (waiting.size() != 0 && !is_full()) {
    const Tensor block = waiting[{0, block_size}];
    const Tensor own = take(table, block, 1);
    const auto indices = block.to_vector<std::int64_t>();
    const auto overlaps = strikes(own, own, threshold).to_vector<std::uint8_t>();
    std::vector<std::int64_t> chosen;
    for (std::int64_t i = 0; i < block.size() && !is_full(); ++i) {
      const auto strikes_it = [&](std::int64_t other) {
        return overlaps[(other * block.size()) + i] != 0;
      };
      if (std::ranges::any_of(chosen, strikes_it)) continue;
      chosen.push_back(i);
      kept.push_back(indices[i]);
    }
    const Tensor rest = waiting[Slice{block_size}];
    const Tensor winners = take(own, boxes.runtime().asarray(chosen, {}, boxes.device()), 1);
    waiting = take_masked(rest, ~any(strikes(winners, take(table, rest, 1), threshold), 0));
  }
  return boxes.runtime().asarray(kept, {}, boxes.device());
}

}  // namespace

void register_boxes(Registry& registry) {
  registry
      .op("non_max_suppression",
          "The indices of the best boxes, but for those that overlap a better one.")
      .input("boxes")
      .input("scores", dtypes::floating)
      .attribute<double>("iou_threshold")
      .attribute<Bound>("max_count")
      .dtypes(dtypes::floating)
      .define(define_suppression)
      .sample({.shapes = {{9, 4}, {9}}, .attributes = {{"iou_threshold", 0.125}}});
}

}  // namespace tenon::ops
