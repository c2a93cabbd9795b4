// Operators of other domains, which are plugins' ops.
#include "import/outsiders.hpp"

namespace tenon::onnx {
namespace {

const TenonParameter* declared_attribute(const TenonOp& op, Text name) {
  const std::span attributes(op.attributes, op.attribute_count);
  const auto found = std::ranges::find(attributes, name, &TenonParameter::name);
  return found != attributes.end() ? &*found : nullptr;
}

/// ONNX has integers for bools and dtypes.
Value value_of(const Call& call, const AttributeMessage& given, Text name, TenonKind kind) {
  switch (kind) {
    case TENON_KIND_BOOL: return call.flag(name);
    case TENON_KIND_DTYPE: return call.dtype(name);
    case TENON_KIND_TEXT: return call.text(name);
    case TENON_KIND_INTEGERS: return given.integers;
    case TENON_KIND_REALS: return given.reals;
    default: return given.reals.empty() ? Value(call.integer(name)) : Value(call.real(name));
  }
}

}  // namespace

bool has_attribute(const TenonOp& op, Text name) { return declared_attribute(op, name) != nullptr; }

Operator outsider_operator(const TenonOp& op) {
  const auto run = [&op](const Call& call) {
    Attributes attributes;
    for (const auto& [name, given] : call.node().attributes) {
      attributes.emplace_back(std::string(name),
                              value_of(call, *given, name, declared_attribute(op, name)->kind));
    }
    std::vector<Tensor> inputs;
    inputs.reserve(call.input_count());
    for (std::size_t i = 0; i < call.input_count(); ++i)
      inputs.push_back(call.optional(i).defined() ? call.optional(i).to(call.node().device)
                                                  : Tensor());
    const std::vector<Tensor> results = call.runtime().call(op.name, inputs, attributes);
    return Items(results.begin(), results.end());
  };
  return {.run = run, .never_folded = (op.flags & TENON_OP_EFFECTS) != 0};
}

}  // namespace tenon::onnx
