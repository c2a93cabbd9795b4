// Importer: turns a file's graphs into dynamic graphs of operators.
#pragma once

#include <map>
#include <unordered_set>

#include "file/limits.hpp"
#include "file/tensors.hpp"
#include "operators/table.hpp"

namespace tenon::onnx {

/// All of a file that its nodes and its saving need.
struct File {
  std::string outline;
  ModelMessage message{};
  StoredTensors stored{};
  Table operators = all_operators();
  /// The operators that are plugins' ops, by those ops' names.
  std::map<std::string, Operator, std::less<>> outsiders{};
};

/// The values of one graph, or of one call of a function.
struct Scope {
  struct Binding {
    /// Zero until a tensor of the file's is first read.
    TenonValueId id = 0;
    const TensorMessage* tensor = nullptr;
  };
  /// What DequantizeLinear has made a value of.
  struct Dequantized {
    std::array<TenonValueId, 3> inputs{};
    std::int64_t axis = 1;
  };

  DynamicGraph& graph;
  const Opsets& opsets;
  /// Those of the node that has called the function.
  const NamedAttributes* attributes = nullptr;
  int depth = 0;
  std::unordered_map<Text, Binding> values{};
  std::unordered_map<TenonValueId, Dequantized> dequantized{};
};

class Importer {
 public:
  Importer(const Load& load, std::shared_ptr<File> file);

  /// Adds the initializers and nodes to a scope that has the inputs, and gives the outputs.
  std::vector<TenonValueId> add_graph(const GraphMessage& graph, Scope& scope);
  /// A constant, or if the host wants to train and it is a weight, a parameter.
  Tensor tensor_of(const TensorMessage& message);

  /// Reads the tensors that no node has needed, as saving does need them.
  void read_unused(const GraphMessage& graph);

  /// Notes something that Tenon lacks. The import goes on, but computes nothing more.
  void refuse(const std::string& thing) { ++missing_[thing]; }
  /// Refuses a type that is none of Tenon's. Returns whether it is one.
  bool accepts_type(std::int64_t number);
  /// Fails with all that was refused.
  void check_complete() const;

  [[nodiscard]] std::vector<NamedTensor> take_parameters() { return std::move(parameters_); }

 private:
  using FunctionKey = std::tuple<Text, Text, Text>;

  using Names = std::unordered_set<Text>;
  void find_settings(const GraphMessage& graph, Names& settings, int depth);
  bool reads_setting(const NodeMessage& node, std::size_t input, const Names& settings, int depth);
  TenonValueId value_of(Text name, Scope& scope, bool may_be_packed = false);
  TenonValueId panels_for(const NodeMessage& message, const Node& node, Scope& scope);
  NamedAttributes attributes_of(const NodeMessage& message, const Scope& scope);
  void add_node(const NodeMessage& message, Scope& scope);
  void add_call(const FunctionMessage& function, const NodeMessage& message, Scope& scope);
  const Operator* find_operator(const NodeMessage& message, const Node& node);
  void check_supported(const Operator& op, const NodeMessage& message, const Node& node);
  void add_bodies(Node& node, std::vector<TenonValueId>& inputs, Scope& scope);
  TenonValueId emit(const NodeMessage& message, const Operator& op, Node node,
                    std::vector<TenonValueId> inputs, Scope& scope);

  const Load& load_;
  std::shared_ptr<File> file_;
  TensorReader reader_;
  std::map<FunctionKey, const FunctionMessage*> functions_;
  Budget budget_ = most_parts;
  /// With how often each occurs.
  std::map<std::string, std::size_t> missing_;
  /// The initializers, and the names of those that some operator reads as no weight.
  std::unordered_set<const TensorMessage*> initializers_;
  Names settings_;
  std::map<const GraphMessage*, Names> functions_settings_;
  std::unordered_map<const TensorMessage*, Tensor> weights_;
  std::vector<NamedTensor> parameters_;
};

}  // namespace tenon::onnx
