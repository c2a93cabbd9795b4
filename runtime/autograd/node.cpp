// The graph that gradients flow through: leaves, and recorded calls.
#include "autograd/node.hpp"

#include <bit>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/operators.hpp>

#include "autograd/snapshot.hpp"
#include "core/error.hpp"
#include "dispatch/uniform.hpp"

namespace tenon::autograd {
namespace {

using namespace core;

constinit std::atomic<std::uint64_t> next_sequence = 0;

// The parts of an operation's `visits_`.
constexpr std::uint32_t forgotten = 1;
constexpr std::uint32_t one_visit = 2;

/// Guards every leaf's handle to its gradient. Never destroyed, as a host's globals may need it.
ForkSafeMutex* const leaf_mutex = new ForkSafeMutex;

bool is_exclusive(const Tensor& tensor) {
  const TensorState& own = state(tensor);
  return own.references.unique() && own.storage->references.unique() && own.is_contiguous() &&
         own.storage->capacity != 0 &&
         own.storage->bytes == static_cast<std::size_t>(own.count) * size_of(own.type());
}

}  // namespace

void add_to(Tensor& sum, const Tensor& gradient) {
  if (!thread_state.grad_enabled && thread_state.tracer == nullptr && is_exclusive(sum) &&
      !state(sum).requires_grad()) {
    const TenonValue inputs[] = {detail::box(sum), detail::box(gradient)};
    auto arguments = detail::sized<TenonArguments>();
    arguments.inputs = inputs;
    arguments.input_count = std::size(inputs);
    const dispatch::Dispatcher& runtime = dispatch::Dispatcher::of(state(sum).runtime);
    dispatch::UniformCall add(runtime, runtime.entry(detail::op_id<"add">()), arguments);
    if (add && add.run(sum.raw()).defined()) return;
  }
  sum = sum + gradient;
}

Node::Node(const dispatch::OpRecord* op) noexcept
    : sequence_(next_sequence.fetch_add(1, std::memory_order_relaxed)), op_(op) {}

Leaf::Leaf(const TensorState& tensor, bool is_hidden)
    : Node(nullptr), is_placeholder_(tensor.is_placeholder), is_hidden_(is_hidden) {
  outputs.push_back({describe(tensor)});
}

Tensor Leaf::gradient() const {
  const std::scoped_lock lock(*leaf_mutex);
  return sum_.gradient;
}

void Leaf::set_gradient(Tensor gradient) {
  Sum replaced{std::move(gradient)};
  const std::scoped_lock lock(*leaf_mutex);
  std::swap(sum_, replaced);
  has_gradient_.store(sum_.gradient.defined(), std::memory_order_relaxed);
}

Leaf::Sum Leaf::sum() const {
  const std::scoped_lock lock(*leaf_mutex);
  return sum_;
}

Leaf::Sum Leaf::Sum::plus(const Tensor& term) const {
  if (!is_narrow(term)) return {exclusive(gradient + term)};
  // Whoever has written into the gradient has the last word.
  const bool is_current = wide.defined() && version == state(gradient).storage->version &&
                          !may_change_unseen(state(gradient));
  Sum next{{}, (is_current ? wide : astype(gradient, DType::float32)) + term};
  next.gradient = astype(next.wide, term.dtype());
  next.version = state(next.gradient).storage->version;
  return next;
}

void Leaf::accumulate(Tensor gradient) {
  // The sum is made outside the lock, and again if another thread was quicker.
  for (;;) {
    const Sum before = sum();
    if (!before.gradient.defined()) gradient = exclusive(std::move(gradient));
    Sum after = before.gradient.defined() ? before.plus(gradient) : Sum{gradient};
    const std::scoped_lock lock(*leaf_mutex);
    if (sum_.gradient.raw() != before.gradient.raw()) continue;
    std::swap(sum_, after);
    has_gradient_.store(true, std::memory_order_relaxed);
    return;
  }
}

Operation::Visit::Visit(Operation& node) : node_(node) {
  if (!node.saves_elements_) return;
  std::uint32_t seen = node.visits_;
  do {
    if ((seen & forgotten) != 0) {
      fail(ErrorCode::gradient,
           "its saved values were freed by an earlier backward pass; give that one retain_graph, "
           "or create_graph if this pass differentiates its result");
    }
  } while (!node.visits_.compare_exchange_weak(seen, seen + one_visit));
}

Operation::Visit::~Visit() {
  if (!node_.saves_elements_) return;
  std::uint32_t seen = node_.visits_;
  const auto left = [&] { return (seen - one_visit) | (forgets_ ? forgotten : 0); };
  while (!node_.visits_.compare_exchange_weak(seen, left())) {
  }
  if (left() == forgotten) node_.free_saved();
}

Operation::Operation(const dispatch::OpRecord& op, DeviceState& device, dispatch::TensorSpan given,
                     std::span<const TenonValue> attributes)
    : Node(&op), inputs(given.size()), device_(device) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] != nullptr) inputs[i].origin = state(given[i]).origin;
  }
  for (const TenonValue& value : attributes) attributes_.push_back(store_.keep(value));
}

void Operation::record(const dispatch::OpRecord& op, DeviceState& device,
                       dispatch::TensorSpan given, std::span<const TenonValue> attributes,
                       std::span<Tensor> results) {
  const auto is_inexact = [](const Tensor& x) { return dtypes::inexact.contains(x.dtype()); };
  if (std::ranges::none_of(results, is_inexact)) return;
  const Handle handle(new Operation(op, device, given, attributes));
  auto& node = static_cast<Operation&>(*handle.get());

  node.promoted_ = results.front().dtype();
  const auto is_complex = [](const TenonTensor* x) {
    return dtypes::complex.contains(DType{x->dtype});
  };
  if (op.has(TENON_OP_REAL_VALUED) && std::ranges::any_of(given, is_complex)) {
    node.promoted_ = promote(node.promoted_, DType::complex64);
  }

  const std::uint32_t wanted = node.mask_of([](const Origin& /*origin*/) { return true; });
  TenonGradientRule needs{};
  const auto serve = [&](const TenonGradientRule& rule) {
    needs.saved_inputs |= rule.saved_inputs;
    needs.described_inputs |= rule.described_inputs;
    needs.saves_outputs |= rule.saves_outputs;
  };
  for (const TenonGradientRule& rule : op.rules()) {
    if ((rule.inputs & wanted) != 0) serve(rule);
  }
  if (thread_state.is_differentiated && op.tangent_rule != nullptr) [[unlikely]] {
    serve(*op.tangent_rule);
    needs.described_inputs = UINT32_MAX;
    node.saves_for_tangents_ = true;
  }
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    TenonTensor* input = given[i];
    Saved& saved = node.inputs[i];
    if (input != nullptr && (needs.saved_inputs & node.bit_of(i)) != 0) {
      saved = node.save(Tensor::share(input));
    } else if (input != nullptr && (needs.described_inputs & node.bit_of(i)) != 0) {
      saved.tensor = describe(state(input));
    }
  }
  for (Tensor& result : results) {
    // A definition may have returned a tensor that others hold, such as its input.
    if (!state(result).references.unique()) result = alias(state(result));
    node.outputs.push_back(needs.saves_outputs != 0 ? node.save(alias(state(result)))
                                                    : Saved{describe(state(result))});
    if (is_inexact(result)) state(result).origin = {handle, node.outputs.size() - 1};
  }
}

void Operation::run_rule(const TenonGradientRule& rule, dispatch::TensorSpan derivatives,
                         dispatch::Tensors& results) {
  dispatch::Borrowed given(inputs.size());
  dispatch::Tensors held;
  const std::uint32_t needed = rule.saved_inputs | rule.described_inputs;
  for (std::size_t i = 0; needed != 0 && i < inputs.size(); ++i) {
    const std::uint32_t bit = bit_of(i);
    if ((needed & bit) != 0) given[i] = inputs[i].tensor.raw();
    if ((rule.saved_inputs & bit) == 0) continue;
    check_unchanged(inputs[i], op()->inputs[std::countr_zero(bit)].name);
    // Like its kernels, an elementwise op's rule sees promoted inputs.
    if (op()->has(TENON_OP_ELEMENTWISE) && state(given[i]).type() != promoted_ &&
        !op()->is_condition(i, inputs.size())) {
      given[i] = held.emplace_back(astype(inputs[i].tensor, promoted_)).raw();
    }
  }
  dispatch::Borrowed results_of_call;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    results_of_call.push_back(rule.saves_outputs != 0 ? held.emplace_back(restore(i)).raw()
                                                      : nullptr);
  }

  dispatch::Frame frame(*state(outputs.front().tensor).runtime, *op(), device_,
                        dispatch::span_of(given), attributes_.data());
  frame.outputs = results_of_call.data();
  frame.output_count = results_of_call.size();
  (&rule == op()->tangent_rule ? frame.input_tangents : frame.output_gradients) =
      derivatives.data();
  frame.returned = &results;
  frame.run(rule.callback);
}

Node::Saved Operation::save(Tensor whole) {
  saves_elements_ = true;
  // A graph reads the tensors that it closes over when it runs.
  if (may_change_unseen(state(whole)) && thread_state.tracer == nullptr) [[unlikely]] {
    whole = snapshot_of(state(whole));
  }
  const auto& writes = state(whole).storage->version;
  return {std::move(whole), writes.load(std::memory_order_relaxed)};
}

void Operation::free_saved() noexcept {
  for (Saved& input : inputs) {
    if (input.has_elements()) input.tensor = {};
  }
  for (const Saved& output : outputs) {
    if (!output.has_elements()) continue;
    // Its description must stay. Only this node holds the alias, so it can be emptied in place.
    core::release(std::exchange(state(output.tensor).storage, nullptr));
  }
}

Tensor Operation::restore(std::size_t output) {
  check_unchanged(outputs[output], nullptr);
  Tensor result = alias(state(outputs[output].tensor));
  if (thread_state.grad_enabled && dtypes::inexact.contains(result.dtype())) {
    state(result).origin = {Handle::share(this), output};
  }
  return result;
}

void Operation::check_unchanged(const Saved& saved, const char* name) {
  if (saved.has_elements() &&
      state(saved.tensor).storage->version.load(std::memory_order_relaxed) != saved.version) {
    fail(ErrorCode::gradient,
         "its {} was overwritten after the call, but the gradient needs it; write into a clone",
         name != nullptr ? text("input \"{}\"", name) : "output");
  }
}

Tensor exclusive(Tensor gradient) {
  // A plan drops the copy of a placeholder if it was needless.
  return is_exclusive(gradient) ? std::move(gradient) : clone(gradient);
}

}  // namespace tenon::autograd
