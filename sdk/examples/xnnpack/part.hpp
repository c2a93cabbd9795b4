// A part of a graph as a subgraph of XNNPACK.
#pragma once

#include <xnnpack.h>

#include <memory>
#include <optional>
#include <tenon/plugin/compiler.hpp>

namespace xnnpack {

using Threads = std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)>;

/// The attributes of `conv2d`, for each of the two axes.
struct Windows {
  explicit Windows(const tenon::GraphNode& node);
  [[nodiscard]] bool fit_32_bits() const;

  tenon::Shape stride;
  tenon::Shape dilation;
  /// Top, bottom, left and right.
  tenon::Shape padding;
};

struct Bounds {
  float least;
  float most;
};

/// Those of `relu`, or of `clip` with constant numbers. Any other node has none.
std::optional<Bounds> bounds_of(const tenon::GraphNode& node);

/// XNNPACK clamps every result, which turns NaN into a number. So it is given finite ones only.
bool is_finite(const tenon::Tensor& x);

tenon::CompiledPart compile_part(const tenon::GraphView& graph, pthreadpool_t threads);

}  // namespace xnnpack
