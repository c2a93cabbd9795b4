// Tracer: writes in place, and the gradients that leaves keep.
#include <tenon/gradient.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/operators.hpp>

#include "core/error.hpp"
#include "dispatch/copy.hpp"
#include "dispatch/run.hpp"
#include "graph/capture/tracer.hpp"

namespace tenon::graph {

using namespace core;

namespace {

/// In float32 for 16 bits, as leaves do it. `total` may be no tensor.
Tensor wide_sum(const Tensor& total, const Tensor& term) {
  const Tensor wide = autograd::is_narrow(term) ? astype(term, DType::float32) : term;
  return total.defined() ? total + wide : wide;
}

/// A new tensor in the spec of the leaf.
Tensor rounded_for(const autograd::Leaf& leaf, const Tensor& total) {
  return astype(total, leaf.outputs.front().tensor.dtype());
}

}  // namespace

bool Tracer::write(TensorState& target, TensorState* source, bool is_from_host) {
  if (inside_ != Inside::function) {
    if (source != nullptr && target.is_placeholder && target.storage->references.unique() &&
        !bindings_.contains(target.storage)) {
      assign(target, is_from_host ? state(dispatch::copy_of(*source)) : *source);
    } else {
      skip_write(target);
      if (source == nullptr) untraced_.is_tied_to_device = true;
    }
    return false;
  }
  if (is_at_hand(target) && !locals_.at(target.storage).is_constant &&
      !locals_.at(target.storage).used_as &&
      (source == nullptr || is_from_host || is_at_hand(*source))) {
    return true;
  }
  if (source == nullptr) throw Error(ErrorCode::capture, about_pointers);
  const Tensor values = is_from_host ? dispatch::copy_of(*source) : Tensor::share(source);
  if (is_from_host) add_constant(values);
  emit_write(target, state(values));
  return false;
}

void Tracer::skip_write(const TensorState& target) {
  inside_ = Inside::opaque_definition;
  const auto is_its_base = [&](ValueId input) {
    return storages_[input] == base_of(target.storage);
  };
  const bool is_own = target.is_placeholder && std::ranges::none_of(graph_.inputs, is_its_base);
  (is_own ? untraced_.writes : untraced_.is_tied_to_device) = true;
}

/// It computes new tensors and copies them. The passes fuse the two again.
void Tracer::call_into(const dispatch::Call& call, const TenonArguments& arguments) {
  dispatch::Tensors results;
  this->call({call.runtime(), call.entry(), arguments, {}}, arguments, results);
  dispatch::check_target_specs(call.targets(), dispatch::specs_of(results));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::ranges::count(call.targets(), call.targets()[i]) != 1) {
      fail(ErrorCode::invalid_argument, "two outputs have the same target");
    }
    emit_write(state(call.targets()[i]), state(results[i]));
  }
}

void Tracer::emit_write(TensorState& target, TensorState& source) {
  dispatch::check_runtime(source, target.runtime);
  check_writable(target);
  broadcast_strides(source, shape_of(target));
  const ValueId place = id_of(&target);
  Node& node = graph_.nodes.emplace_back(graph_.copy_node(id_of(&source), place));
  node.targets = {place};
  node.detached = !thread_state.grad_enabled;

  // A backward pass must notice it in whichever view it has saved.
  Storage* const base = base_of(target.storage);
  written_.insert(base);
  base->note_write();
  for (auto [view, end] = views_.equal_range(base); view != end; ++view) view->second->note_write();
}

Storage* Tracer::base_of(Storage* storage) const {
  const auto found = bases_.find(storage);
  return found != bases_.end() ? found->second : storage;
}

void Tracer::differentiate(TenonTensor* variable) {
  takes_gradients_ = true;
  variables_.follows_write = variables_.follows_write || !written_.empty();
  if (!state(variable).is_placeholder ||
      (is_nested_ && !bindings_.contains(state(variable).storage))) {
    variables_.closed_over.push_back(Tensor::share(variable));
    return;
  }
  // Arguments are the first values.
  const ValueId id = id_of(variable);
  if (id < graph_.inputs.size()) variables_.arguments.push_back(id);
}

Tracer::Shadow& Tracer::shadow_of(autograd::Leaf& leaf) {
  if (leaf.is_placeholder() || inside_ != Inside::function) {
    fail(ErrorCode::capture,
         "while a function is captured, only a tensor that it closes over can keep a gradient; for "
         "an argument or a tensor that it computes, use grad and return what that gives");
  }
  takes_gradients_ = true;
  return shadows_.try_emplace(leaf.sequence(), Shadow{autograd::Node::Handle::share(&leaf)})
      .first->second;
}

Tensor Tracer::gradient_of(autograd::Leaf& leaf) {
  Shadow& shadow = shadow_of(leaf);
  if (std::exchange(shadow.is_known, true)) return shadow.gradient;
  const auto inside = enter_op();
  const Tensor present = leaf.gradient();
  conditions_.add_gradient(shadow.leaf, present.defined());
  if (present.defined()) {
    const TensorState& like = state(present);
    shadow.gradient = placeholder(*like.runtime, *like.place, like.type(), shape_of(like));
    gradients_read_.emplace_back(shadow.leaf, bind(shadow.gradient));
  }
  if (shadow.added.defined()) {
    shadow.wide = wide_sum(shadow.gradient, shadow.added);
    shadow.gradient = rounded_for(leaf, shadow.wide);
  }
  return shadow.gradient;
}

void Tracer::set_gradient(autograd::Leaf& leaf, const Tensor& gradient) {
  Shadow& shadow = shadow_of(leaf);
  shadow = {.leaf = shadow.leaf,
            .gradient = gradient.defined() ? gradient.detach() : gradient,
            .is_known = true,
            .replaces = true};
}

/// Whoever has written into a sum has the last word.
void Tracer::notice_writes(Shadow& shadow) const {
  if (!shadow.wide.defined() || !written_.contains(state(shadow.gradient).storage)) return;
  shadow.wide = {};
  shadow.replaces = true;
}

void Tracer::accumulate(autograd::Leaf& leaf, const Tensor& gradient) {
  Shadow& shadow = shadow_of(leaf);
  variables_.follows_write = variables_.follows_write || !written_.empty();
  notice_writes(shadow);
  if (!shadow.replaces) shadow.added = wide_sum(shadow.added, gradient);
  if (!shadow.is_known) return;
  shadow.wide = wide_sum(shadow.wide.defined() ? shadow.wide : shadow.gradient, gradient);
  shadow.gradient = rounded_for(leaf, shadow.wide);
}

void Tracer::export_gradients(Capture& capture) {
  using Kind = GradientChange::Kind;
  const auto inside = enter_op();
  for (auto& [sequence, shadow] : std::exchange(shadows_, {})) {
    notice_writes(shadow);
    if (!shadow.replaces && !shadow.added.defined()) continue;
    const Tensor value =
        shadow.replaces ? shadow.gradient : rounded_for(as_leaf(shadow.leaf), shadow.added);
    if (value.defined()) graph_.outputs.push_back(id_of(value.raw()));
    const Kind replacement = value.defined() ? Kind::replace : Kind::clear;
    capture.gradients_changed.push_back({shadow.leaf, shadow.replaces ? replacement : Kind::add});
  }
}

}  // namespace tenon::graph
