// Graph compilers: how a plugin takes over whole parts of a graph. <tenon/c/compiler.h> has the
// contract.
#pragma once

#include <tenon/c/compiler.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <tenon/plugin/registry.hpp>

namespace tenon {

/// A tensor of a graph. Its layout is not known until the graph runs.
class GraphValue {
 public:
  GraphValue(const TenonGraphView& graph, std::int32_t index) noexcept
      : raw_(index != TENON_VALUE_ABSENT ? graph.values[index] : nullptr), index_(index) {}

  /// False for an optional input that is left out, which has no dtype and no shape.
  [[nodiscard]] bool defined() const noexcept { return raw_ != nullptr; }
  /// Its place among the graph's values.
  [[nodiscard]] std::size_t index() const noexcept { return static_cast<std::size_t>(index_); }
  [[nodiscard]] DType dtype() const { return DType{get().dtype}; }
  [[nodiscard]] Shape shape() const {
    return std::span(get().shape, static_cast<std::size_t>(get().rank));
  }
  /// Its elements if they are the same in every run, or else a tensor that is not `defined`.
  [[nodiscard]] Tensor constant() const noexcept {
    return Tensor::share(defined() ? raw_->constant : nullptr);
  }

 private:
  [[nodiscard]] const TenonGraphValue& get() const {
    if (!defined()) throw Error(ErrorCode::invalid_argument, "the node has no such input");
    return *raw_;
  }

  const TenonGraphValue* raw_;
  std::int32_t index_;
};

namespace detail {

inline std::vector<GraphValue> values_at(const TenonGraphView& graph, const std::int32_t* indices,
                                         std::size_t count) {
  std::vector<GraphValue> values;
  values.reserve(count);
  for (const std::int32_t index : std::span(indices, count)) values.emplace_back(graph, index);
  return values;
}

}  // namespace detail

/// One call of an op, as the host or the model made it.
struct GraphNode {
  GraphNode(const TenonGraphView& graph, const TenonGraphNode& node)
      : op(node.op->name),
        inputs(detail::values_at(graph, node.inputs, node.input_count)),
        outputs(detail::values_at(graph, node.outputs, node.output_count)),
        raw(&node) {}

  template <class T, std::size_t size>
  [[nodiscard]] T attribute(const char (&name)[size]) const {
    return detail::unbox<T>(attribute_of(*raw->op, raw->attributes, name), name);
  }

  std::string_view op;
  std::vector<GraphValue> inputs;
  std::vector<GraphValue> outputs;
  const TenonGraphNode* raw;
};

/// Nodes on one device, in an order in which they can run.
struct GraphView {
  explicit GraphView(const TenonGraphView& graph)
      : runtime(Runtime::share(graph.runtime)),
        device(graph.device),
        value_count(graph.value_count),
        inputs(detail::values_at(graph, graph.inputs, graph.input_count)),
        outputs(detail::values_at(graph, graph.outputs, graph.output_count)) {
    nodes.reserve(graph.node_count);
    for (const auto* node : std::span(graph.nodes, graph.node_count))
      nodes.emplace_back(graph, *node);
  }

  Runtime runtime;
  Device device;
  std::size_t value_count;
  std::vector<GraphNode> nodes;
  /// The values that are neither constant nor made by a node.
  std::vector<GraphValue> inputs;
  /// Those of the nodes' values that are needed outside.
  std::vector<GraphValue> outputs;
};

/// What a compiler has made of a part. Unlike a plugin's state, it may keep tensors as they are.
struct CompiledPart {
  /// Fills the outputs from the inputs, which have any strides. Several threads may call it at
  /// once. If it throws ErrorCode::declined before it writes, the part's nodes run one by one.
  std::function<void(Context, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& outputs)>
      run;
  /// If not empty, for each output the strides of a row-major tensor with its axes permuted.
  std::vector<Strides> output_strides{};
  /// About how much memory it holds.
  std::uint64_t bytes = 0;
};

/// If a function throws, the runtime warns once and does without it for those nodes.
struct GraphCompiler {
  std::string device_type;
  /// For each node, whether it wants that.
  std::function<std::vector<bool>(const GraphView&)> claim;
  /// Gets connected nodes that it has claimed.
  std::function<CompiledPart(const GraphView&)> compile;
  /// For ops that have gained arguments: KernelOptions::argument_count, by their names.
  std::map<std::string, std::size_t, std::less<>> argument_counts{};
};

namespace detail {

struct OwnedPart {
  static TenonError* run(void* state, TenonCall* call) {
    const auto shared = [](TenonTensor* const* tensors, std::size_t count) {
      std::vector<Tensor> result(count);
      for (std::size_t i = 0; i < count; ++i) result[i] = Tensor::share(tensors[i]);
      return result;
    };
    return guard([&] {
      static_cast<OwnedPart*>(state)->part.run(Context(call),
                                               shared(call->inputs, call->input_count),
                                               shared(call->outputs, call->output_count));
    });
  }

  CompiledPart part;
  std::vector<const std::int64_t*> strides{};
};

inline void compile_part(const GraphCompiler& compiler, const GraphView& graph,
                         TenonCompiledPart& result) {
  auto own = std::make_unique<OwnedPart>(OwnedPart{compiler.compile(graph)});
  const std::vector<Strides>& wanted = own->part.output_strides;
  own->strides.reserve(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted.size() != graph.outputs.size() ||
        wanted[i].size() != graph.outputs[i].shape().size()) {
      throw Error(ErrorCode::plugin, "output_strides needs a stride for each axis of each output");
    }
    own->strides.push_back(wanted[i].data());
  }
  result.run = own->part.run ? OwnedPart::run : nullptr;
  result.destroy = destroy<OwnedPart>;
  result.output_strides = wanted.empty() ? nullptr : own->strides.data();
  result.bytes = own->part.bytes;
  result.state = own.release();
}

}  // namespace detail

/// The config's "compilers" knows it by the name of its plugin.
inline void add_compiler(Registry& registry, GraphCompiler compiler) {
  auto& own = registry.own<GraphCompiler>(std::move(compiler));
  const auto claim = [](void* state, const TenonGraphView* graph, std::uint8_t* claimed) {
    return guard([&] {
      const std::vector<bool> wanted = static_cast<GraphCompiler*>(state)->claim(GraphView(*graph));
      if (wanted.size() != graph->node_count) {
        throw Error(ErrorCode::plugin, "`claim` must give a bool for each node");
      }
      for (const bool is_wanted : wanted) *claimed++ = is_wanted ? 1 : 0;
    });
  };
  const auto compile = [](void* state, const TenonGraphView* part, TenonCompiledPart* result) {
    return guard([&] {
      detail::compile_part(*static_cast<GraphCompiler*>(state), GraphView(*part), *result);
    });
  };
  const auto argument_count = [](void* state, const char* op) -> std::size_t {
    const auto& counts = static_cast<GraphCompiler*>(state)->argument_counts;
    const auto found = counts.find(op);
    return found != counts.end() ? found->second : 0;
  };
  const TenonGraphCompiler raw{sizeof(raw),
                               own.device_type.c_str(),
                               &own,
                               own.claim ? +claim : nullptr,
                               own.compile ? +compile : nullptr,
                               argument_count};
  check(tenon_register_compiler(registry.raw(), &raw));
}

}  // namespace tenon
