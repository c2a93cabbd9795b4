// The table of operators.
#include "operators/table.hpp"

namespace tenon::onnx {

Operator::Function function_of(OneOutput function) {
  return [function](const Call& call) { return Items{function(call)}; };
}

void Table::add(Text name, Outputs function, Operator traits) {
  traits.run = function;
  operators_.emplace(name, std::move(traits));
}

void Table::add(Text name, OneOutput function, Operator traits) {
  traits.run = function_of(function);
  traits.most_outputs = 1;
  operators_.emplace(name, std::move(traits));
}

void Table::add(Text name, const char* op) {
  const auto run = [id = detail::result_of<tenon_op_id>(op)](const Call& call) {
    const std::vector<Tensor> inputs = call.all();
    return Items{detail::call_one(detail::arguments(nullptr, id, Inputs(inputs).raw(), {}))};
  };
  operators_.emplace(name, Operator{.run = run, .most_outputs = 1});
}

const Operator* Table::find(Text name) const {
  const auto found = operators_.find(name);
  return found != operators_.end() ? &found->second : nullptr;
}

Table all_operators() {
  Table table;
  add_activations(table);
  add_attention(table);
  add_block_weights(table);
  add_control(table);
  add_convolution(table);
  add_creation(table);
  add_elementwise(table);
  add_images(table);
  add_indexing(table);
  add_losses(table);
  add_microsoft(table);
  add_normalization(table);
  add_pooling(table);
  add_products(table);
  add_quantization(table);
  add_recurrent(table);
  add_reductions(table);
  add_sequences(table);
  add_shapes(table);
  add_signals(table);
  return table;
}

}  // namespace tenon::onnx
