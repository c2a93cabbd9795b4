// Loading a whole model: its inputs and outputs, its weights and its metadata.
#include "import/model.hpp"

#include "file/data_types.hpp"
#include "file/outline.hpp"
#include "file/saving.hpp"
#include "import/importer.hpp"

namespace tenon::onnx {
namespace {

GraphPort port_of(const ValueMessage& value, Importer& importer) {
  GraphPort port{
      .name = std::string(value.name), .any_rank = !value.shape, .any_dtype = value.data_type == 0};
  if (!value.is_tensor) importer.refuse("an input or output that is no tensor");
  const bool has_dtype = !port.any_dtype && importer.accepts_type(value.data_type);
  port.dtype = has_dtype ? dtype_of_number(value.data_type) : DType::float32;
  for (std::size_t axis = 0; value.shape && axis < value.shape->size(); ++axis) {
    port.shape.push_back((*value.shape)[axis].first);
    port.axis_names.emplace_back((*value.shape)[axis].second);
  }
  return port;
}

void add_inputs(const ModelMessage& message, Importer& importer, Scope& scope, Model& model) {
  std::unordered_map<Text, const TensorMessage*> defaults;
  for (const TensorMessage& tensor : message.graph->initializers)
    defaults.emplace(tensor.name, &tensor);
  for (const ValueMessage& input : message.graph->inputs) {
    if (defaults.contains(input.name)) continue;
    model.inputs.push_back(port_of(input, importer));
    scope.values[input.name] = {model.graph.add_input()};
  }
  // Older files had to list every initializer among their inputs.
  constexpr std::int64_t first_with_defaults = 4;
  for (const ValueMessage& input : message.graph->inputs) {
    const auto found = defaults.find(input.name);
    if (message.ir_version < first_with_defaults || found == defaults.end() ||
        !is_dtype(found->second->data_type))
      continue;
    model.optional_inputs.push_back({std::string(input.name), importer.tensor_of(*found->second)});
    scope.values[input.name] = {model.graph.add_input()};
  }
}

}  // namespace

Model load_model(const Load& load) {
  const auto file = std::make_shared<File>(File{read_outline(load.source)});
  const ModelMessage& message = file->message = parse_model(file->outline);
  if (!message.graph) fail_damaged("it has no graph");

  Model model{DynamicGraph(load.runtime, load.device)};
  Importer importer(load, file);
  Scope scope{model.graph, message.opsets};
  add_inputs(message, importer, scope, model);
  for (const ValueMessage& output : message.graph->outputs)
    model.outputs.push_back(port_of(output, importer));
  const std::vector<TenonValueId> outputs = importer.add_graph(*message.graph, scope);
  importer.check_complete();
  model.graph.finish(outputs);
  importer.read_unused(*message.graph);
  for (const FunctionMessage& function : message.functions) importer.read_unused(function.body);

  model.parameters = importer.take_parameters();
  for (const auto& [key, value] : message.metadata)
    model.metadata.push_back({std::string(key), std::string(value)});
  model.save = [file](const Sink& sink) { save_model(sink, file->outline, file->stored); };
  return model;
}

}  // namespace tenon::onnx
