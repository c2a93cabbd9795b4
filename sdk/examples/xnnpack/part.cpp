// A part of a graph as a subgraph of XNNPACK, whose images have their channels last.
#include "part.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <tenon/plugin.hpp>

namespace xnnpack {
namespace {

using tenon::GraphNode;
using tenon::GraphValue;
using tenon::Shape;
using tenon::Tensor;

constexpr float infinity = INFINITY;

void check(xnn_status status) {
  if (status == xnn_status_success) return;
  throw tenon::Error(status == xnn_status_out_of_memory ? tenon::ErrorCode::out_of_memory
                                                        : tenon::ErrorCode::plugin,
                     "XNNPACK gave the status " + std::to_string(status));
}

Shape channels_last(const Shape& x) { return {x[0], x[2], x[3], x[1]}; }

/// A row-major copy with its axes in another order. XNNPACK reads a little past the end.
Tensor arranged(const Tensor& x, const Shape& axes) {
  const Tensor source = tenon::permute_dims(x, axes);
  const Tensor memory =
      x.runtime().empty({x.size() + (XNN_EXTRA_BYTES / sizeof(float))}, x.dtype(), x.device());
  Tensor result = tenon::reshape(memory[{0, x.size()}], source.shape());
  tenon::copy(result, source);
  return result;
}

class Part {
 public:
  Part(const tenon::GraphView& graph, pthreadpool_t threads) : ids_(graph.value_count) {
    xnn_subgraph_t subgraph = nullptr;
    check(xnn_create_subgraph(graph.inputs.size() + graph.outputs.size(), 0, &subgraph));
    subgraph_.reset(subgraph);
    std::uint32_t external = 0;
    for (const GraphValue& x : graph.inputs) define(x, external++, XNN_VALUE_FLAG_EXTERNAL_INPUT);
    for (const GraphNode& node : graph.nodes) add(node);
    // An output has no room after it, so other nodes must not read it there. Where none reads it,
    // XNNPACK removes this copy.
    for (const GraphValue& y : graph.outputs) {
      const std::uint32_t target =
          define(channels_last(y.shape()), nullptr, external++, XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
      check(xnn_define_clamp(subgraph, -infinity, infinity, define(y), target, 0));
    }
    xnn_runtime_t runtime = nullptr;
    check(xnn_create_runtime_v2(subgraph, threads, XNN_FLAG_YIELD_WORKERS, &runtime));
    runtime_.reset(runtime);
    // XNNPACK has packed them.
    weights_.clear();
    subgraph_.reset();
  }

  void run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
    if (!std::ranges::all_of(inputs, is_finite))
      throw tenon::Error(tenon::ErrorCode::declined, "not finite");
    std::vector<Tensor> images;
    images.reserve(inputs.size() + outputs.size());
    for (const Tensor& x : inputs) images.push_back(arranged(x, {0, 2, 3, 1}));
    images.insert(images.end(), outputs.begin(), outputs.end());
    std::vector<xnn_external_value> externals(images.size());
    for (std::uint32_t i = 0; i < images.size(); ++i) externals[i] = {i, images[i].raw()->data};
    // One of XNNPACK's runtimes has one set of buffers.
    const std::scoped_lock lock(mutex_);
    check(xnn_setup_runtime(runtime_.get(), externals.size(), externals.data()));
    check(xnn_invoke_runtime(runtime_.get()));
  }

  /// An upper bound: all its weights and values.
  std::uint64_t bytes = 0;

 private:
  std::uint32_t define(const Shape& shape, const void* data, std::uint32_t external,
                       std::uint32_t flags) {
    const std::vector<std::size_t> sizes(shape.begin(), shape.end());
    bytes += std::accumulate(sizes.begin(), sizes.end(), sizeof(float), std::multiplies());
    std::uint32_t id = 0;
    check(xnn_define_tensor_value(subgraph_.get(), xnn_datatype_fp32, sizes.size(), sizes.data(),
                                  data, external, flags, &id));
    return id;
  }

  std::uint32_t define(const GraphValue& x, std::uint32_t external = XNN_INVALID_VALUE_ID,
                       std::uint32_t flags = 0) {
    std::optional<std::uint32_t>& id = ids_[x.index()];
    if (!id) id = define(channels_last(x.shape()), nullptr, external, flags);
    return *id;
  }

  std::uint32_t define_weight(const GraphValue& x, const Shape& axes) {
    if (!x.defined()) return XNN_INVALID_VALUE_ID;
    const Tensor& own = weights_.emplace_back(arranged(x.constant(), axes));
    return define(own.shape(), own.raw()->data, XNN_INVALID_VALUE_ID, 0);
  }

  void add(const GraphNode& node) {
    const std::uint32_t x = define(node.inputs[0]);
    const std::uint32_t y = define(node.outputs[0]);
    if (const std::optional<Bounds> bounds = bounds_of(node)) {
      check(xnn_define_clamp(subgraph_.get(), bounds->least, bounds->most, x, y, 0));
    } else if (node.op == "add") {
      check(xnn_define_add2(subgraph_.get(), -infinity, infinity, x, define(node.inputs[1]), y, 0));
    } else {
      const auto [stride, dilation, padding] = Windows(node);
      const Shape weight = node.inputs[1].shape();
      const auto groups = node.attribute<std::int64_t>("groups");
      check(xnn_define_convolution_2d(
          subgraph_.get(), padding[0], padding[3], padding[1], padding[2], weight[2], weight[3],
          stride[0], stride[1], dilation[0], dilation[1], groups, weight[1], weight[0] / groups,
          -infinity, infinity, x, define_weight(node.inputs[1], {0, 2, 3, 1}),
          define_weight(node.inputs[2], {0}), y, 0));
    }
  }

  /// For each of the graph's values, XNNPACK's.
  std::vector<std::optional<std::uint32_t>> ids_;
  std::vector<Tensor> weights_;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> subgraph_{nullptr,
                                                                          xnn_delete_subgraph};
  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_{nullptr, xnn_delete_runtime};
  std::mutex mutex_;
};

/// One number stands for all of `count`, and each of two for its axis.
Shape spread(const Shape& given, std::size_t count) {
  Shape result;
  for (std::size_t i = 0; i < count; ++i) result.push_back(given[i * given.size() / count]);
  return result;
}

}  // namespace

Windows::Windows(const GraphNode& node)
    : stride(spread(node.attribute<Shape>("stride"), 2)),
      dilation(spread(node.attribute<Shape>("dilation"), 2)),
      padding(spread(node.attribute<Shape>("padding"), 4)) {}

bool Windows::fit_32_bits() const {
  return std::ranges::all_of(std::array{stride, dilation, padding}, [](const Shape& sizes) {
    return std::ranges::max(sizes) <= INT32_MAX;
  });
}

std::optional<Bounds> bounds_of(const GraphNode& node) {
  if (node.op == "relu") return Bounds{0, infinity};
  const auto is_number = [](const GraphValue& x) {
    return x.constant().defined() && x.shape().empty();
  };
  if (node.op != "clip" || !is_number(node.inputs[1]) || !is_number(node.inputs[2])) return {};
  const Bounds bounds{node.inputs[1].constant().item<float>(),
                      node.inputs[2].constant().item<float>()};
  return bounds.least < bounds.most ? std::optional(bounds) : std::nullopt;
}

bool is_finite(const Tensor& x) { return std::isfinite(tenon::sum(x).item<float>()); }

tenon::CompiledPart compile_part(const tenon::GraphView& graph, pthreadpool_t threads) {
  const auto part = std::make_shared<Part>(graph, threads);
  tenon::CompiledPart result{.run = [part](tenon::Context, const auto& inputs,
                                           const auto& outputs) { part->run(inputs, outputs); },
                             .bytes = part->bytes};
  // The runtime gives it outputs with their channels last, so they need no copy.
  for (const GraphValue& y : graph.outputs) {
    const Shape sizes = y.shape();
    result.output_strides.push_back(
        {sizes[1] * sizes[2] * sizes[3], 1, sizes[3] * sizes[1], sizes[1]});
  }
  return result;
}

}  // namespace xnnpack
