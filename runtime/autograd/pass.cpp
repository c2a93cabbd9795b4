// One backward pass: from some outputs, through the recorded calls, to leaves or chosen tensors.
#include "autograd/pass.hpp"

#include <tenon/ops/conversion.hpp>
#include <unordered_map>

#include "core/error.hpp"
#include "dispatch/copy.hpp"

namespace tenon::autograd {
namespace {

using namespace core;

const Origin& origin_of(TenonTensor* tensor, const char* name) {
  const TensorState& checked = checked_tensor(tensor, name);
  if (!checked.requires_grad()) {
    fail(ErrorCode::gradient,
         "{} needs no gradient; call set_requires_grad(true) on a tensor before computing from it, "
         "or if it comes from grad, give that create_graph",
         name);
  }
  return checked.origin;
}

}  // namespace

Pass::Pass(const TenonBackward& request)
    : outputs_(required_array(request.outputs, request.output_count, "outputs")),
      seeds_(request.output_gradients),
      retains_((request.flags & (TENON_BACKWARD_RETAIN_GRAPH | TENON_BACKWARD_CREATE_GRAPH)) != 0) {
  for (TenonTensor* output : outputs_) origin_of(output, "the output");
}

Pass::LeafGradients Pass::gradients_of_leaves() {
  seed();
  LeafGradients leaves;
  drain([&](Pending& pending) {
    if (pending.node->op() != nullptr) return;
    leaves.emplace_back(static_cast<Leaf*>(pending.node), std::move(pending.gradients.front()));
  });
  return leaves;
}

dispatch::Tensors Pass::gradients_of(dispatch::TensorSpan inputs) {
  std::unordered_multimap<const Node*, std::size_t> positions;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    positions.emplace(&Node::of(origin_of(inputs[i], "an input")), i);
  }
  find_paths_to(inputs);
  seed();
  dispatch::Tensors results(inputs.size());
  drain([&](const Pending& pending) {
    for (auto [match, end] = positions.equal_range(pending.node); match != end; ++match) {
      results[match->second] = pending.gradients[state(inputs[match->second]).origin.output];
    }
  });
  return results;
}

void Pass::seed() {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor output = Tensor::share(outputs_[i]);
    Tensor gradient = Tensor::share(seeds_ != nullptr ? seeds_[i] : nullptr);
    if (!gradient.defined()) {
      if (output.size() != 1 || dtypes::complex.contains(output.dtype())) {
        fail(ErrorCode::gradient,
             "the output is {} of the shape {}; reduce it to one real number, or give its gradient",
             output.dtype(), output.shape());
      }
      gradient = filled_like(output, true);
    }
    dispatch::check_runtime(checked_tensor(gradient.raw(), "the gradient"), outputs_[i]->runtime);
    if (!equal(shape_of(state(gradient)), shape_of(state(output)))) {
      fail(ErrorCode::shape, "the output has the shape {}, but its gradient has {}", output.shape(),
           gradient.shape());
    }
    if (wants(state(output).origin)) send(state(output).origin, std::move(gradient));
  }
}

void Pass::find_paths_to(dispatch::TensorSpan inputs) {
  auto& paths = paths_.emplace();
  for (TenonTensor* input : inputs) paths.insert(&Node::of(state(input).origin));
  for (const Operation* call : calls_after(inputs, outputs_)) {
    if (call->mask_of([&](const Origin& origin) { return wants(origin); }) != 0) paths.insert(call);
  }
}

bool Pass::wants(const Origin& origin) const {
  if (origin.history.get() == nullptr) return false;
  const Node& node = Node::of(origin);
  if (paths_) return paths_->contains(&node);
  return node.op() != nullptr || !static_cast<const Leaf&>(node).is_hidden();
}

Pass::Pending& Pass::pending_for(Node& node) {
  auto place = pending_.lower_bound(node.sequence());
  if (place != pending_.end() && place->first == node.sequence()) return place->second;
  if (spare_) spare_.key() = node.sequence();
  place = spare_ ? pending_.insert(place, std::move(spare_))
                 : pending_.try_emplace(place, node.sequence());
  place->second.node = &node;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) place->second.gradients.emplace_back();
  return place->second;
}

void Pass::send(const Origin& origin, Tensor gradient) {
  Node& node = Node::of(origin);
  conform(gradient, state(node.outputs[origin.output].tensor));
  Pending& pending = pending_for(node);
  Tensor& sum = pending.gradients[origin.output];
  if (!sum.defined()) {
    sum = std::move(gradient);
    return;
  }
  // One addition rounds once in any case.
  if (std::exchange(pending.has_sum, true) && is_narrow(sum)) sum = astype(sum, DType::float32);
  add_to(sum, gradient);
}

template <class Arrive>
void Pass::drain(const Arrive& arrive) {
  while (!pending_.empty()) {
    auto entry = pending_.extract(pending_.begin());
    Pending& pending = entry.mapped();
    Node* node = pending.node;
    for (std::size_t i = 0; pending.has_sum && i < pending.gradients.size(); ++i) {
      Tensor& sum = pending.gradients[i];
      if (sum.defined()) conform(sum, state(node->outputs[i].tensor));
    }
    pending.has_sum = false;
    arrive(pending);
    if (node->op() == nullptr) continue;
    about(node->op()->name, [&] {
      pull_back(
          static_cast<Operation&>(*node), pending.gradients, retains_,
          [&](const Origin& origin) { return wants(origin); },
          [&](const Origin& origin, Tensor&& gradient) { send(origin, std::move(gradient)); });
    });
    pending.gradients.clear();
    spare_ = std::move(entry);
  }
}

std::vector<Operation*> calls_after(dispatch::TensorSpan inputs, dispatch::TensorSpan outputs) {
  std::uint64_t earliest = UINT64_MAX;
  for (TenonTensor* input : inputs)
    earliest = std::min(earliest, Node::of(state(input).origin).sequence());
  std::map<std::uint64_t, Operation*, std::greater<>> frontier;
  const auto reach = [&](const Origin& origin) {
    if (origin.history.get() == nullptr) return;
    Node& node = Node::of(origin);
    if (node.op() != nullptr && node.sequence() > earliest)
      frontier.emplace(node.sequence(), static_cast<Operation*>(&node));
  };
  for (TenonTensor* output : outputs) reach(state(output).origin);
  std::vector<Operation*> calls;
  while (!frontier.empty()) {
    calls.push_back(frontier.extract(frontier.begin()).mapped());
    for (const Operation::Input& input : calls.back()->inputs) reach(input.origin);
  }
  std::ranges::reverse(calls);
  return calls;
}

}  // namespace tenon::autograd
