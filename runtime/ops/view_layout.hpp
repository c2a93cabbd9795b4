// ViewLayout: where the elements of a view lie, worked out axis by axis.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <tenon/plugin/shapes.hpp>

#include "core/error.hpp"

namespace tenon::ops {

/// It starts as the layout of `x`. An axis that is given to it must exist.
struct ViewLayout {
  explicit ViewLayout(const Tensor& x) : spec{x.shape(), x.dtype()}, strides(x.strides()) {}

  void start_at(std::size_t axis, std::int64_t index) {
    byte_offset += index * strides[axis] * static_cast<std::int64_t>(size_of(spec.dtype));
  }

  void slice(std::size_t axis, const Slice& part) {
    const std::int64_t step = part.step;
    if (step == 0) core::fail(ErrorCode::invalid_argument, "the step is 0");
    const std::int64_t size = spec.shape[axis];
    // Going backwards, -1 stands for the place before the first element.
    const std::int64_t low = step > 0 ? 0 : -1;
    const std::int64_t high = size + low;
    const auto clip = [&](std::optional<std::int64_t> bound, std::int64_t otherwise) {
      return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, low, high) : otherwise;
    };
    const std::int64_t first = clip(part.start, step > 0 ? low : high);
    const std::int64_t span = clip(part.stop, step > 0 ? high : low) - first;
    const std::int64_t direction = step > 0 ? 1 : -1;
    const std::int64_t count = span * direction > 0 ? ((span - direction) / step) + 1 : 0;
    spec.shape[axis] = count;
    if (count > 0) start_at(axis, first);
    if (count > 1) strides[axis] *= step;
  }

  void select(std::size_t axis, std::int64_t index) {
    const std::int64_t size = spec.shape[axis];
    if (index < -size || index >= size) {
      core::fail(ErrorCode::out_of_range, "index {} is out of range for axis {} of size {}", index,
                 axis, size);
    }
    start_at(axis, index < 0 ? index + size : index);
    for (Shape* values : {&spec.shape, &strides}) {
      std::shift_left(values->begin() + axis, values->end(), 1);
      *values = Shape(std::span(values->data(), values->size() - 1));
    }
  }

  /// Adds an axis of size 1 before `axis`, which may be the rank.
  void expand(std::size_t axis) {
    const bool is_last = axis == strides.size();
    strides.push_back(is_last ? 1 : strides[axis] * spec.shape[axis]);
    spec.shape.push_back(1);
    for (Shape* values : {&spec.shape, &strides}) {
      std::rotate(values->begin() + axis, values->end() - 1, values->end());
    }
  }

  TensorSpec spec;
  Strides strides;
  std::int64_t byte_offset = 0;
};

}  // namespace tenon::ops
