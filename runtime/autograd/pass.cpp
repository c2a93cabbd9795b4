// One backward pass: from some outputs, through the recorded calls, to leaves or chosen tensors.
#include "autograd/pass.hpp"

#include <bit>
#include <tenon/tenon.hpp>
#include <unordered_map>

#include "autograd/unused.hpp"
#include "core/error.hpp"
#include "core/profile_scope.hpp"
#include "dispatch/copy.hpp"
#include "dispatch/numbers.hpp"

namespace tenon::autograd {
namespace {

using namespace core;

/// Fills the gaps among a call's output gradients with zeros, which `is_unused` knows while it
/// lasts.
class StandIns {
 public:
  StandIns(const Operation& node, dispatch::Tensors& gradients) {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].defined()) continue;
      gradients[i] = filled_like(node.outputs[i].tensor, false);
      zeros_.push_back(gradients[i].raw());
    }
    if (!zeros_.empty()) outer_ = std::exchange(innermost, this);
  }
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns() {
    if (!zeros_.empty()) innermost = outer_;
  }

  static bool include(const TenonTensor* gradient) {
    return innermost != nullptr &&
           std::ranges::find(innermost->zeros_, gradient) != innermost->zeros_.end();
  }

 private:
  /// A rule may run a pass of its own.
  static inline thread_local const StandIns* innermost = nullptr;

  dispatch::Borrowed zeros_;
  const StandIns* outer_ = nullptr;
};

/// Sums a gradient over the axes along which `shape` was broadcast.
Tensor sum_to_shape(const Tensor& gradient, const Shape& shape) {
  const Shape given = gradient.shape();
  bool fits = shape.size() <= given.size();
  Shape axes;
  for (std::size_t axis = 0; fits && axis < given.size(); ++axis) {
    const std::size_t added = given.size() - shape.size();
    const std::int64_t size = axis < added ? 1 : shape[axis - added];
    fits = size == given[axis] || size == 1;
    if (size != given[axis]) axes.push_back(static_cast<std::int64_t>(axis));
  }
  if (!fits) {
    fail(ErrorCode::gradient, "a gradient of the shape {} does not fit a tensor of the shape {}",
         given, shape);
  }
  return reshape(axes.empty() ? gradient : sum(gradient, axes), shape);
}

/// Gives a gradient the shape, dtype and device of the tensor that it is for.
void conform(Tensor& gradient, const TensorState& form) {
  if (!equal(shape_of(state(gradient)), shape_of(form))) {
    gradient = sum_to_shape(gradient, shape_of(form));
  }
  if (gradient.dtype() != form.type()) gradient = astype(gradient, form.type());
  if (state(gradient).place != form.place) gradient = gradient.to(form.place->name());
}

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

bool is_unused(const Tensor& output_gradient) { return StandIns::include(output_gradient.raw()); }

Tensor filled_like(const Tensor& form, bool value) {
  const TensorState& like = state(form);
  Tensor number = dispatch::number_tensor(*like.runtime, detail::box(value), like.type());
  if (!like.place->is_host()) number = dispatch::copy_of(state(number), *like.place, like.type());
  return broadcast(state(number), shape_of(like));
}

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
  std::uint64_t earliest = UINT64_MAX;
  for (TenonTensor* input : inputs) {
    const Node& node = Node::of(state(input).origin);
    paths.insert(&node);
    earliest = std::min(earliest, node.sequence());
  }

  std::map<std::uint64_t, const Operation*, std::greater<>> frontier;
  const auto reach = [&](const Origin& origin) {
    if (origin.history.get() == nullptr) return;
    const Node& node = Node::of(origin);
    if (node.op() != nullptr && node.sequence() > earliest) {
      frontier.emplace(node.sequence(), static_cast<const Operation*>(&node));
    }
  };
  for (TenonTensor* output : outputs_) reach(state(output).origin);
  std::vector<const Operation*> reached;  // Latest first.
  while (!frontier.empty()) {
    reached.push_back(frontier.extract(frontier.begin()).mapped());
    for (const Operation::Input& input : reached.back()->inputs) reach(input.origin);
  }
  for (; !reached.empty(); reached.pop_back()) {
    if (reached.back()->mask_of([&](const Origin& origin) { return wants(origin); }) != 0) {
      paths.insert(reached.back());
    }
  }
}

bool Pass::wants(const Origin& origin) const {
  return origin.history.get() != nullptr && (!paths_ || paths_->contains(&Node::of(origin)));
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
    about(node->op()->name, [&] { propagate(static_cast<Operation&>(*node), pending.gradients); });
    pending.gradients.clear();
    spare_ = std::move(entry);
  }
}

void Pass::propagate(Operation& node, dispatch::Tensors& gradients) {
  const std::uint32_t wanted = node.mask_of([&](const Origin& origin) { return wants(origin); });
  if (wanted == 0) return;
  std::uint32_t unserved = wanted;
  for (const TenonGradientRule& rule : node.op()->rules()) unserved &= ~rule.inputs;
  if (unserved != 0) {
    if (auto* composite = dynamic_cast<Composite*>(&node))
      return propagate_whole(*composite, gradients);
    if (thread_state.tracer != nullptr && node.op()->derives_gradient()) {
      fail(ErrorCode::capture,
           "its definition does more than call ops, so grad inside a compiled function needs a "
           "gradient rule for it");
    }
    fail(ErrorCode::gradient, "it has no gradient for its input \"{}\"; detach that input",
         node.op()->inputs[std::countr_zero(unserved)].name);
  }
  Operation::Visit visit(node);
  const StandIns stand_ins(node, gradients);
  const dispatch::Borrowed given = dispatch::borrow_all(gradients);

  const TensorState& first = state(gradients.front());
  ProfileScope scope(*first.runtime, node.op()->name, *first.place, Activity::backward);
  for (const TenonGradientRule& rule : node.op()->rules()) {
    if ((rule.inputs & wanted) == 0) continue;
    dispatch::Tensors results;
    node.run_rule(rule, dispatch::span_of(given), results);
    std::size_t count = 0;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if ((rule.inputs & node.bit_of(i)) == 0 || count++ >= results.size()) continue;
      const Origin& origin = node.inputs[i].origin;
      Tensor& gradient = results[count - 1];
      if (gradient.defined() && wants(origin)) send(origin, std::move(gradient));
    }
    if (count != results.size()) {
      fail(ErrorCode::plugin, "its gradient rule gives {} gradients for {} inputs", results.size(),
           count);
    }
  }
  if (!retains_) visit.forget();
  scope.finish({}, {});  // The rule's ops have counted the bytes.
}

void Pass::propagate_whole(Composite& node, const dispatch::Tensors& gradients) {
  Operation::Visit visit(node);
  Flags wanted;
  for (const Operation::Input& input : node.inputs) wanted.push_back(wants(input.origin));
  const TensorState& first = state(node.outputs.front().tensor);
  ProfileScope scope(*first.runtime, node.op()->name, *first.place, Activity::backward);
  const dispatch::Borrowed given = dispatch::borrow_all(gradients);
  dispatch::Tensors results = node.gradients(wanted, dispatch::span_of(given));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].defined()) send(node.inputs[i].origin, std::move(results[i]));
  }
  scope.finish({}, {});
  if (!retains_ && node.note_served(dispatch::span_of(given))) visit.forget();
}

}  // namespace tenon::autograd
