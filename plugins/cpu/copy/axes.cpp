// Simplifies the axes of a copy.
#include "copy/axes.hpp"

#include <tenon/dtype.hpp>

#include "copy/merging.hpp"

namespace tenon::cpu {

CopyLayout::CopyLayout(const TenonTensor& target, const TenonTensor& source)
    : target_(static_cast<std::byte*>(target.data)),
      source_(static_cast<const std::byte*>(source.data)) {
  const auto target_size = static_cast<std::int64_t>(size_of(DType{target.dtype}));
  const auto source_size = static_cast<std::int64_t>(size_of(DType{source.dtype}));
  std::size_t rank = 0;
  for (std::int32_t i = target.rank - 1; i >= 0; --i) {
    // Such an axis may have any stride, even one that overflows in bytes.
    if (target.shape[i] == 1) continue;
    CopyAxis axis{target.shape[i], target.strides[i] * target_size, source.strides[i] * source_size,
                  1};
    if (axis.target < 0) reverse(axis);
    axes_[rank++] = axis;
  }
  if (rank == 0) axes_[rank++] = {1, target_size, source_size, 1};
  rank_ = sort_and_merge(
      std::span(axes_.data(), rank), [](const CopyAxis& axis) { return axis.target; },
      [](CopyAxis& inner, const CopyAxis& outer) {
        const bool continues = outer.target == inner.target * inner.count &&
                               outer.source == inner.source * inner.count;
        if (continues) inner.count *= outer.count;
        return continues;
      });
}

void CopyLayout::reverse(CopyAxis& axis) {
  target_ += (axis.count - 1) * axis.target;
  source_ += (axis.count - 1) * axis.source;
  axis.target = -axis.target;
  axis.source = -axis.source;
}

BoxWalk::BoxWalk(std::span<const CopyAxis> axes, std::int64_t first_box) : axes_(axes) {
  for (std::size_t i = 0; i < axes.size(); ++i) {
    position_[i] = 0;
    if (first_box == 0) continue;
    const std::int64_t boxes = divide_up(axes[i].count, axes[i].step);
    move(i, first_box % boxes * axes[i].step);
    first_box /= boxes;
  }
}

std::int64_t BoxWalk::box_count(std::span<const CopyAxis> axes) {
  std::int64_t count = 1;
  for (const CopyAxis& axis : axes) count *= divide_up(axis.count, axis.step);
  return count;
}

}  // namespace tenon::cpu
