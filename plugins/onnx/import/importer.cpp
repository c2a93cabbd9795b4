// Importer: turns a file's graphs into dynamic graphs of operators.
#include "import/importer.hpp"

#include <ranges>

#include "file/data_types.hpp"
#include "import/order.hpp"
#include "import/outsiders.hpp"

namespace tenon::onnx {
namespace {

std::string kind_of(const NodeMessage& node) {
  return std::string(node.domain) + (node.domain.empty() ? "" : ".") + std::string(node.op_type);
}

std::int64_t opset_of(const Opsets& opsets, Text domain) {
  const auto found = std::ranges::find(opsets, domain, &Opsets::value_type::first);
  return found != opsets.end() ? found->second : 0;
}

void define(Scope& scope, Text name, Scope::Binding binding) {
  if (!name.empty()) scope.values.insert_or_assign(name, binding);
}

const Scope::Binding& binding_of(const Scope& scope, Text name) {
  const auto found = scope.values.find(name);
  if (found == scope.values.end()) fail("nothing gives the value " + quoted(name));
  return found->second;
}

std::optional<Scope::Dequantized> dequantized_by(const NodeMessage& message, const Node& node,
                                                 const std::vector<TenonValueId>& inputs) {
  if (message.op_type != "DequantizeLinear" || !message.domain.empty() || message.outputs.empty() ||
      inputs.size() > 3)
    return {};
  const Call call(node, {});
  if (call.integer("block_size", 0) != 0) return {};
  Scope::Dequantized source{.axis = call.integer("axis", 1)};
  std::ranges::copy(inputs, source.inputs.begin());
  return source;
}

/// Lets a product of two dequantized values multiply their integers.
void add_integers(Node& node, std::vector<TenonValueId>& inputs, const Scope& scope) {
  if (inputs.size() < 2 || !scope.dequantized.contains(inputs[0]) ||
      !scope.dequantized.contains(inputs[1]))
    return;
  node.dequantized_axis = scope.dequantized.at(inputs[1]).axis;
  // Gemm's addend keeps its place.
  inputs.resize(3);
  for (const TenonValueId id : {inputs[0], inputs[1]}) {
    std::ranges::copy(scope.dequantized.at(id).inputs, std::back_inserter(inputs));
  }
  node.input_count = inputs.size();
}

}  // namespace

Importer::Importer(const Load& load, std::shared_ptr<File> file)
    : load_(load), file_(std::move(file)), reader_(load, file_->stored) {
  for (const FunctionMessage& function : file_->message.functions) {
    functions_.emplace(FunctionKey(function.domain, function.name, function.overload), &function);
  }
  if (load.trainable) find_settings(*file_->message.graph, settings_, 0);
}

/// From the last node back, as a setting may come through Identity.
void Importer::find_settings(const GraphMessage& graph, Names& settings, int depth) {
  check_depth(depth);
  for (const TensorMessage& tensor : graph.initializers) initializers_.insert(&tensor);
  const auto nodes = ordered_nodes(graph);
  for (const NodeMessage* node : std::views::reverse(nodes)) {
    for (const AttributeMessage& attribute : node->attributes) {
      if (attribute.graph != nullptr) find_settings(*attribute.graph, settings, depth + 1);
    }
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (reads_setting(*node, i, settings, depth)) settings.insert(node->inputs[i]);
    }
  }
}

bool Importer::reads_setting(const NodeMessage& node, std::size_t input, const Names& settings,
                             int depth) {
  const std::string kind = kind_of(node);
  if (kind == "Identity") return node.outputs.size() == 1 && settings.contains(node.outputs[0]);
  if (const Operator* op = file_->operators.find(kind)) return op->settings.contains(input);
  const auto function = functions_.find({node.domain, node.op_type, node.overload});
  if (function == functions_.end()) return false;
  const GraphMessage& body = function->second->body;
  const auto [inner, is_new] = functions_settings_.try_emplace(&body);
  if (is_new) find_settings(body, inner->second, depth + 1);
  return input < body.inputs.size() && inner->second.contains(body.inputs[input].name);
}

Tensor Importer::tensor_of(const TensorMessage& message) {
  const auto dtype = data_type_of(message.data_type).dtype;
  if (!initializers_.contains(&message) || settings_.contains(message.name) ||
      message.dims.empty() || !message.parts.empty() || !dtype ||
      !dtypes::floating.contains(*dtype)) {
    return reader_.read(message);
  }
  Tensor& weight = weights_[&message];
  if (weight.defined()) return weight;
  weight = astype(reader_.take(message), *dtype, {.device = load_.device});
  weight.set_requires_grad(true);
  parameters_.push_back({std::string(message.name), weight});
  return file_->stored[message.bytes.data()] = weight;
}

void Importer::read_unused(const GraphMessage& graph) {
  for (const TensorMessage& tensor : graph.initializers) reader_.keep(tensor);
  for (const NodeMessage& node : graph.nodes) {
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.tensor != nullptr) reader_.keep(*attribute.tensor);
      if (attribute.graph != nullptr) read_unused(*attribute.graph);
    }
  }
}

bool Importer::accepts_type(std::int64_t number) {
  if (!is_dtype(number)) refuse(std::string("the type ") + data_type_of(number).name);
  return is_dtype(number);
}

void Importer::check_complete() const {
  if (missing_.empty()) return;
  constexpr std::size_t longest = 3000;
  std::string list;
  std::size_t left_out = missing_.size();
  for (const auto& [thing, count] : missing_) {
    if (list.size() > longest) break;
    list += (list.empty() ? "" : "; ") + thing +
            (count > 1 ? " (" + std::to_string(count) + " times)" : "");
    --left_out;
  }
  if (left_out != 0) list += "; and " + std::to_string(left_out) + " more";
  fail("the model needs what Tenon lacks: " + list, ErrorCode::unsupported);
}

TenonValueId Importer::value_of(Text name, Scope& scope, bool may_be_packed) {
  if (name.empty()) return 0;
  const auto [id, tensor] = binding_of(scope, name);
  if (tensor == nullptr) return id;
  const bool is_packed = data_type_of(tensor->data_type).packed_bits != 0;
  if (!(is_packed && may_be_packed)) accepts_type(tensor->data_type);
  if (id != 0 || !missing_.empty()) return id;
  return scope.values[name].id = scope.graph.add_tensor(tensor_of(*tensor));
}

/// Zero unless the node is a plain product with a constant matrix.
TenonValueId Importer::panels_for(const NodeMessage& message, const Node& node, Scope& scope) {
  if (load_.trainable || load_.map || !missing_.empty() || message.inputs.size() < 2 ||
      message.inputs[1].empty())
    return 0;
  const TensorMessage* const weight = binding_of(scope, message.inputs[1]).tensor;
  const Call call(node, {});
  if (weight == nullptr || call.real("alpha", 1) != 1 || call.real("beta", 1) != 1) return 0;
  const Tensor panels = reader_.read_panels(*weight, call.flag("transB"));
  if (!panels.defined()) return 0;
  // A node without inputs is folded, which makes a constant of its result without a copy.
  return scope.graph.add_node(
      {.kind = "Constant", .run = [panels](const Items& /*inputs*/) { return Items{panels}; }});
}

std::vector<TenonValueId> Importer::add_graph(const GraphMessage& graph, Scope& scope) {
  check_depth(scope.depth);
  budget_.spend(graph.initializers.size() + graph.inputs.size() + graph.outputs.size());
  for (const TensorMessage& tensor : graph.initializers) {
    scope.values.try_emplace(tensor.name, Scope::Binding{0, &tensor});
  }
  for (const NodeMessage* node : ordered_nodes(graph)) add_node(*node, scope);
  std::vector<TenonValueId> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueMessage& output : graph.outputs) outputs.push_back(value_of(output.name, scope));
  return outputs;
}

NamedAttributes Importer::attributes_of(const NodeMessage& message, const Scope& scope) {
  NamedAttributes attributes;
  for (const AttributeMessage& own : message.attributes) {
    const AttributeMessage* value = &own;
    if (!own.reference.empty()) {
      if (scope.attributes == nullptr)
        fail("an attribute outside a function refers to " + quoted(own.reference));
      budget_.spend(scope.attributes->size());
      value = find_attribute(*scope.attributes, own.reference);
    }
    if (value != nullptr) attributes.emplace_back(own.name, value);
  }
  return attributes;
}

void Importer::add_node(const NodeMessage& message, Scope& scope) {
  budget_.spend(1 + message.inputs.size() + message.outputs.size() + message.attributes.size());
  const auto function = functions_.find({message.domain, message.op_type, message.overload});
  if (function != functions_.end() &&
      !(message.domain.empty() && file_->operators.find(message.op_type) != nullptr)) {
    return add_call(*function->second, message, scope);
  }
  Node node{.file = file_,
            .runtime = load_.runtime,
            .device = load_.device,
            .opset = opset_of(scope.opsets, {}),
            .attributes = attributes_of(message, scope),
            .outputs = message.outputs};
  if (find_attribute(node.attributes, "seed") != nullptr)
    node.draws = std::make_shared<std::atomic<std::uint64_t>>();
  const Operator* const op = find_operator(message, node);
  if (op != nullptr) check_supported(*op, message, node);
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute->tensor == nullptr) continue;
    // Subgraphs then read it as they do an initializer.
    if (kind_of(message) == "Constant" && message.outputs.size() == 1) {
      return define(scope, message.outputs[0], {0, attribute->tensor.get()});
    }
    if (accepts_type(attribute->tensor->data_type)) node.tensor = reader_.read(*attribute->tensor);
  }
  std::vector<TenonValueId> inputs;
  inputs.reserve(message.inputs.size());
  const TenonValueId panels =
      op != nullptr && op->takes_panels ? panels_for(message, node, scope) : 0;
  node.has_panels = panels != 0;
  for (const Text name : message.inputs) {
    const bool is_panels = node.has_panels && inputs.size() == 1;
    inputs.push_back(is_panels ? panels : value_of(name, scope, op != nullptr && op->takes_packed));
  }
  node.input_count = inputs.size();
  add_bodies(node, inputs, scope);
  if (op != nullptr && op->takes_panels) add_integers(node, inputs, scope);
  const std::optional<Scope::Dequantized> source = dequantized_by(message, node, inputs);
  TenonValueId next =
      missing_.empty() ? emit(message, *op, std::move(node), std::move(inputs), scope) : 0;
  if (source && next != 0) scope.dequantized.emplace(next, *source);
  for (const Text name : message.outputs) define(scope, name, {next == 0 ? 0 : next++});
}

void Importer::add_call(const FunctionMessage& function, const NodeMessage& message, Scope& scope) {
  const GraphMessage& body = function.body;
  if (message.inputs.size() > body.inputs.size() || message.outputs.size() > body.outputs.size()) {
    fail("a node has more inputs or outputs than its function " + quoted(function.name));
  }
  NamedAttributes attributes = attributes_of(message, scope);
  budget_.spend(function.defaults.size());
  for (const AttributeMessage& own : function.defaults) attributes.emplace_back(own.name, &own);
  Scope inner{scope.graph, function.opsets.empty() ? scope.opsets : function.opsets, &attributes,
              scope.depth + 1};
  for (std::size_t i = 0; i < body.inputs.size(); ++i) {
    const bool is_given = i < message.inputs.size() && !message.inputs[i].empty();
    define(inner, body.inputs[i].name,
           is_given ? binding_of(scope, message.inputs[i]) : Scope::Binding{});
  }
  const std::vector<TenonValueId> outputs = add_graph(body, inner);
  for (std::size_t i = 0; i < message.outputs.size(); ++i)
    define(scope, message.outputs[i], {outputs[i]});
}

const Operator* Importer::find_operator(const NodeMessage& message, const Node& node) {
  const std::string kind = kind_of(message);
  if (message.domain.empty() && (node.opset < oldest_opset || node.opset > newest_opset)) {
    refuse("opset " + std::to_string(node.opset) + ", which is not from " +
           std::to_string(oldest_opset) + " to " + std::to_string(newest_opset));
  }
  if (const Operator* own = file_->operators.find(kind)) return own;
  if (message.domain.empty() || message.domain.starts_with("ai.onnx.")) {
    refuse("the operator " + quoted(kind));
    return nullptr;
  }
  try {
    const TenonOp& op = load_.find_op(kind);
    for (const auto& [name, value] : node.attributes) {
      if (!has_attribute(op, name)) refuse("the attribute " + quoted(name) + " of " + quoted(kind));
    }
    return &file_->outsiders.try_emplace(kind, outsider_operator(op)).first->second;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    refuse("a plugin with the op " + quoted(kind));
    return nullptr;
  }
}

void Importer::check_supported(const Operator& op, const NodeMessage& message, const Node& node) {
  const auto refuse_own = [&](const std::string& part) {
    refuse(part + " of " + quoted(kind_of(message)));
  };
  for (std::size_t i = 0; i < message.inputs.size(); ++i) {
    if (op.lacking_inputs.contains(i) && !message.inputs[i].empty())
      refuse_own("input " + std::to_string(i));
  }
  for (std::size_t i = op.most_outputs; i < message.outputs.size(); ++i) {
    if (!message.outputs[i].empty()) refuse_own("output " + std::to_string(i));
  }
  for (const auto& [name, value] : node.attributes) {
    const std::int64_t number = value->integers.size() == 1 ? value->integers[0] : 0;
    if (name == op.type_attribute && number != 0) accepts_type(number);
    if (name == "value_string" || name == "value_strings") refuse("the type string");
    const bool is_set = number > 0 || (value->reals.size() == 1 && value->reals[0] != 0);
    if (is_set && std::ranges::count(op.lacking_flags, name) != 0)
      refuse_own("the attribute " + quoted(name));
  }
}

/// What a subgraph reads of the graphs around it follows its inputs, and those of its node.
void Importer::add_bodies(Node& node, std::vector<TenonValueId>& inputs, Scope& scope) {
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute->graph == nullptr) continue;
    const GraphMessage& message = *attribute->graph;
    Body& body = node.bodies.emplace_back(
        Body{name, &message, DynamicGraph(load_.runtime, load_.device), inputs.size()});
    Scope inner{body.graph, scope.opsets, scope.attributes, scope.depth + 1};
    for (const ValueMessage& input : message.inputs)
      define(inner, input.name, {body.graph.add_input()});
    for (const Text outer : outer_names(message)) {
      budget_.spend();
      const auto [id, tensor] = binding_of(scope, outer);
      if (tensor == nullptr) inputs.push_back(id);
      define(inner, outer, {tensor == nullptr ? body.graph.add_input() : 0, tensor});
    }
    body.outer_count = inputs.size() - body.first_outer;
    body.graph.finish(add_graph(message, inner));
  }
}

TenonValueId Importer::emit(const NodeMessage& message, const Operator& op, Node node,
                            std::vector<TenonValueId> inputs, Scope& scope) {
  const bool never_folded = op.never_folded || !node.bodies.empty();
  const auto shared = std::make_shared<const Node>(std::move(node));
  const auto add = [&](std::vector<TenonValueId> given, std::size_t outputs,
                       const Operator::Function& function) {
    return scope.graph.add_node(
        {kind_of(message), std::string(message.name), std::move(given), outputs,
         [shared, &function](Items items) { return function(Call(*shared, std::move(items))); },
         never_folded});
  };
  for (const auto& [target, others, function] : op.preparations) {
    if (target >= inputs.size() || inputs[target] == 0) continue;
    std::vector<TenonValueId> given = inputs;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (i != target && !others.contains(i)) given[i] = 0;
    }
    inputs[target] = add(std::move(given), 1, function);
  }
  return add(std::move(inputs), std::min(message.outputs.size(), op.most_outputs), op.run);
}

}  // namespace tenon::onnx
