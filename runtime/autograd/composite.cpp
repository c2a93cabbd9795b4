// Composite: a recorded call that is no single op, such as a fused one.
#include "autograd/composite.hpp"

namespace tenon::autograd {
namespace {

using namespace core;

TenonOp op_with_a_list() {
  static constexpr TenonParameter list{sizeof(TenonParameter), "tensors", TENON_PARAMETER_LIST,
                                       TENON_KIND_TENSOR,      {},        0};
  auto op = detail::sized<TenonOp>();
  op.name = "compile";
  op.inputs = &list;
  op.input_count = 1;
  return op;
}

}  // namespace

Derivative::Derivative() : op_(op_with_a_list(), "tenon") {}

Composite::Composite(std::shared_ptr<const Derivative> derivative, DeviceState& device,
                     dispatch::TensorSpan given)
    : Operation(derivative->op(), device, given, {}), derivative_(std::move(derivative)) {}

void Composite::record(std::shared_ptr<const Derivative> derivative, DeviceState& device,
                       dispatch::TensorSpan given, const Flags& saves, dispatch::Tensors& results,
                       const Flags& flows) {
  const Handle handle(new Composite(std::move(derivative), device, given));
  auto& node = static_cast<Composite&>(*handle.get());
  node.unserved_ = flows;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (saves[i]) static_cast<Saved&>(node.inputs[i]) = node.save(Tensor::share(given[i]));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    // It may be an input, or a view that has an input's history.
    if (!state(results[i]).references.unique()) results[i] = alias(state(results[i]));
    node.outputs.push_back({describe(state(results[i]))});
    state(results[i]).origin = flows[i] ? Origin{handle, i} : Origin{};
  }
}

dispatch::Tensors Composite::gradients(const Flags& wanted,
                                       dispatch::TensorSpan output_gradients) const {
  dispatch::Borrowed saved;
  Flags needs;
  for (const Input& input : inputs) {
    check_unchanged(input, op()->inputs[0].name);
    saved.push_back(input.tensor.raw());
    needs.push_back(input.origin.history.get() != nullptr);
  }
  return derivative_->gradients(dispatch::span_of(saved), needs, wanted, output_gradients);
}

bool Composite::note_served(dispatch::TensorSpan output_gradients) noexcept {
  for (std::size_t i = 0; i < unserved_.size(); ++i) {
    if (output_gradients[i] != nullptr) std::atomic_ref(unserved_[i]).store(false);
  }
  return std::ranges::none_of(unserved_, [](bool& flag) { return std::atomic_ref(flag).load(); });
}

}  // namespace tenon::autograd
