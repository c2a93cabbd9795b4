// Ops on images and other grids: resampling, and choosing among boxes.
#pragma once

#include <optional>
#include <string>
#include <tenon/call.hpp>

namespace tenon {

struct ResizeOptions {
  /// "nearest", "linear" or "cubic". With several axes, these are PyTorch's bilinear and so on.
  std::string mode = "linear";
  /// Whether the centres of the first and last elements keep their places, and not their edges.
  bool align_corners = false;
  /// Widens the filter when it shrinks, as Pillow does.
  bool antialias = false;
};

/// `x` with its last axes interpolated to these sizes.
inline Tensor resize(const Tensor& x, const Shape& size, const ResizeOptions& options = {}) {
  using detail::box;
  return detail::invoke<"resize">({box(x)}, {{"size", box(size)},
                                             {"mode", box(options.mode)},
                                             {"align_corners", box(options.align_corners)},
                                             {"antialias", box(options.antialias)}});
}

struct GridSampleOptions {
  /// "nearest", "linear" or "cubic".
  std::string mode = "linear";
  /// What lies outside: "zeros", "border" or "reflection".
  std::string padding_mode = "zeros";
  /// Whether -1 and 1 are the centres of the first and last elements, and not their edges.
  bool align_corners = false;
};

/// Interpolates `x` (N, C, ...) at the points of `grid` (N, ..., axes). Their coordinates run from
/// -1 to 1, and the first is that of x's last axis.
inline Tensor grid_sample(const Tensor& x, const Tensor& grid,
                          const GridSampleOptions& options = {}) {
  using detail::box;
  return detail::invoke<"grid_sample">({box(x), box(grid)},
                                       {{"mode", box(options.mode)},
                                        {"padding_mode", box(options.padding_mode)},
                                        {"align_corners", box(options.align_corners)}});
}

/// The indices of `boxes` (N, 4), each two opposite corners, by falling score. A box is left out if
/// its intersection over union with one that is kept exceeds the threshold.
inline Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores, double iou_threshold,
                                  std::optional<std::int64_t> max_count = {}) {
  using detail::box;
  return detail::invoke<"non_max_suppression">(
      {box(boxes), box(scores)},
      {{"iou_threshold", box(iou_threshold)}, {"max_count", box(max_count)}});
}

}  // namespace tenon
