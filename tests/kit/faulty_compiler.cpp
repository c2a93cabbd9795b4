// The faulty plugin's graph compiler, which carries its parts out with ordinary calls.
#include <mutex>
#include <tenon/plugin.hpp>
#include <tenon/plugin/compiler.hpp>

#include "faulty.hpp"

namespace tenon::test {
namespace {

using Tensors = std::vector<Tensor>;

struct Replay {
  Replay(std::string planted, GraphView part) : fault(std::move(planted)), graph(std::move(part)) {}

  void run(const Tensors& inputs, const Tensors& outputs) {
    Tensors values(graph.value_count);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      values[graph.inputs[i].index()] = seen(inputs[i], i);
    for (const GraphNode& node : graph.nodes) {
      const std::ptrdiff_t position = &node - graph.nodes.data();
      Tensors operands;
      for (const GraphValue& x : node.inputs) {
        operands.push_back(x.defined() && !x.constant().defined() ? values[x.index()]
                                                                  : x.constant());
      }
      if (fault == "swaps_operands" && node.op == "subtract" && !operands[1].is_frozen())
        std::swap(operands[0], operands[1]);
      const bool is_skipped = node.op == "relu" && fault == "drops_second_op";
      Tensor& result = values[node.outputs[0].index()];
      result = is_skipped ? operands[0] : call(std::string(node.op), operands)[0];
      if ((fault == "wrong_from_third_node" && position >= 2) ||
          (fault == "wrong_for_inner_layer" && position >= 1 && node.op == "linear")) {
        result = result + 1;
      }
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      copy(outputs[k], values[graph.outputs[fault == "outputs_equal_the_first" ? 0 : k].index()]);
    }
  }

  Tensor seen(const Tensor& input, std::size_t position) {
    if (fault == "ignores_strides" && input.ndim() == 2 && input.strides()[0] == 1) {
      return reshape(matrix_transpose(input), input.shape());
    }
    if (fault != "keeps_first_input" || position != 0) return input;
    std::call_once(once, [&] { first = clone(input); });
    return first;
  }

  std::string fault;
  GraphView graph;
  std::once_flag once{};
  Tensor first{};
};

}  // namespace

void register_faulty_compiler(Registry& registry, const std::string& fault) {
  const auto claim = [fault](const GraphView& graph) {
    std::vector<bool> claimed(graph.nodes.size());
    for (std::size_t i = 0; i < claimed.size() && fault != "claims_nothing"; ++i) {
      const GraphNode& node = graph.nodes[i];
      const bool has_relu = i + 1 < claimed.size() && graph.nodes[i + 1].op == "relu";
      const bool follows = (node.op == "relu" || node.op == "subtract") && i != 0 && claimed[i - 1];
      claimed[i] = node.outputs[0].dtype() == DType::float32 &&
                   (follows || (node.op == "linear" && (has_relu || fault != "takes_only_pairs")));
    }
    return claimed;
  };
  const auto compile = [fault](const GraphView& graph) -> CompiledPart {
    if (fault == "fails_on_pairs" && graph.nodes.size() > 1) throw std::runtime_error("too long");
    const auto replay = std::make_shared<Replay>(fault, graph);
    return {[replay](Context, const Tensors& inputs, const Tensors& outputs) {
      if (replay->fault == "part_declines") throw Error(ErrorCode::declined, "not today");
      replay->run(inputs, outputs);
    }};
  };
  add_compiler(registry, {.device_type = "cpu", .claim = claim, .compile = compile});
}

}  // namespace tenon::test
