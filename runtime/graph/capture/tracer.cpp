// Tracer: which value each tensor stands for, and what may be done with it.
#include "graph/capture/tracer.hpp"

#include <ranges>

#include "core/error.hpp"
#include "dispatch/copy.hpp"

namespace tenon::graph {
namespace {

using namespace core;

const void* binding_key(const TensorState& tensor) {
  return tensor.is_placeholder ? static_cast<const void*>(tensor.storage)
                               : static_cast<const TenonTensor*>(&tensor);
}

/// Whether nobody else can reach the tensor's elements.
bool is_private(const Tensor& tensor) {
  const TensorState& own = state(tensor);
  return !own.is_placeholder && own.references.unique() && own.storage->references.unique() &&
         !own.requires_grad() && (own.storage->capacity != 0 || own.count == 0);
}

/// A node that makes a value anew in each run, as a copy of what a tensor holds now.
Node renewal(Graph& graph, ValueId id, const Tensor& tensor) {
  if (!is_private(tensor)) {
    fail(ErrorCode::capture,
         "the function makes a tensor, writes into it and keeps it; make it outside");
  }
  Node node = graph.copy_node(id, id);
  std::swap(node.inputs, node.outputs);
  graph.values[node.inputs.front()].set_constant(tensor);
  return node;
}

}  // namespace

Tracer::Tracer(std::size_t most_values) noexcept
    : outer_(std::exchange(thread_state.tracer, this)), most_values_(most_values) {}

Tracer::~Tracer() { thread_state.tracer = outer_; }

void Tracer::adopt(const Capture& nested) {
  conditions_.add(nested.conditions);
  takes_gradients_ = takes_gradients_ || nested.takes_gradients;
  for (const Tensor& variable : nested.variables.closed_over) differentiate(variable.raw());
}

void Tracer::add_argument(const Tensor& tensor) { graph_.inputs.push_back(bind(tensor)); }

void Tracer::add_parameter(const Tensor& tensor) {
  if (state(tensor).is_placeholder) object("a parameter must be a tensor with elements");
  if (!bindings_.contains(binding_key(state(tensor))))
    closed_over_.emplace_back(bind(tensor), true);
}

void Tracer::add_constant(const Tensor& tensor) {
  locals_.insert_or_assign(state(tensor).storage, Local{tensor, true});
}

Capture Tracer::finish(dispatch::Tensors&& results) {
  for (const Tensor& result : results) {
    graph_.outputs.push_back(id_of(&checked_tensor(result.raw(), "a result of the function")));
  }
  for (const auto& [storage, local] : locals_) note_use(state(local.tensor));
  Capture capture;
  export_gradients(capture);
  thread_state.tracer = outer_;
  restore_calls();
  results.clear();
  sort_closed_over(capture);
  for (auto& [leaf, id] : gradients_read_) {
    graph_.inputs.push_back(id);
    capture.gradients_read.push_back(std::move(leaf));
  }
  capture.conditions = std::move(conditions_);
  capture.takes_gradients = takes_gradients_;
  capture.graph = std::move(graph_);
  capture.variables = std::move(variables_);
  auto& positions = capture.variables.arguments;
  std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return capture;
}

/// Each tensor with elements becomes a parameter, a constant, or a new copy of one in each run.
void Tracer::sort_closed_over(Capture& capture) {
  enum class Origin : std::uint8_t { outside, local, constant };
  std::vector<std::pair<Tensor, Origin>> tensors(graph_.values.size());
  for (const auto& [key, binding] : bindings_) {
    if (key != binding.tensor.raw()) continue;
    const auto local = locals_.find(state(binding.tensor).storage);
    auto& [tensor, origin] = tensors[binding.id];
    tensor = binding.tensor;
    if (local != locals_.end())
      origin = local->second.is_constant ? Origin::constant : Origin::local;
  }
  // What is then held only here cannot change any more.
  bindings_.clear();
  locals_.clear();

  const auto uses = count_uses(graph_);
  for (const auto& [id, is_named] : closed_over_) {
    if (!is_named && uses[id] == 0) tensors[id] = {};
  }
  std::vector<Node> renewals;
  for (const auto& [id, is_named] : closed_over_) {
    if (!tensors[id].first.defined()) continue;
    auto& [tensor, origin] = tensors[id];
    const bool is_written = written_.contains(state(tensor).storage);
    const bool is_frozen = tensor.is_frozen() && !tensor.requires_grad();
    if (is_written && origin != Origin::outside) {
      renewals.push_back(renewal(graph_, id, tensor));
    } else if (!is_named && !is_written &&
               (origin == Origin::constant || is_frozen || is_private(tensor))) {
      graph_.values[id].set_constant(tensor);
      if (is_frozen) conditions_.add_history(tensor);
    } else {
      graph_.inputs.push_back(id);
      if (takes_gradients_ && !state(tensor).is_placeholder) conditions_.add_history(tensor);
      capture.parameters.push_back(std::move(tensor));
    }
  }
  graph_.nodes.insert(graph_.nodes.begin(), renewals.begin(), renewals.end());
}

void Capture::freeze_parameters() {
  const std::size_t first = graph.inputs.size() - parameters.size();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    graph.values[graph.inputs[first + i]].set_constant(parameters[i]);
  }
  graph.inputs.resize(first);
  parameters.clear();
}

Tensor Tracer::empty(TenonRuntime& runtime, DeviceState& device, DType dtype, Extents shape) {
  if (inside_ != Inside::function) return placeholder(runtime, device, dtype, shape);
  Tensor tensor = allocate(runtime, device, dtype, shape);
  locals_.emplace(state(tensor).storage, Local{tensor});
  return tensor;
}

bool Tracer::is_computed_from(const Tensor& result, const Tensor& source) const {
  const auto known = bindings_.find(binding_key(state(result)));
  if (known == bindings_.end()) return false;
  const ValueId first = bindings_.at(binding_key(state(source))).id;
  std::unordered_set<ValueId> needed{known->second.id};
  const auto is_needed = [&](ValueId id) { return needed.contains(id); };
  for (const Node& node : std::views::reverse(graph_.nodes)) {
    if (std::ranges::count(node.outputs, first) != 0) break;
    if (node.writes() || std::ranges::any_of(node.outputs, is_needed))
      needed.insert(node.inputs.begin(), node.inputs.end());
  }
  return needed.contains(first);
}

void Tracer::read(const TensorState& tensor) const {
  if (is_at_hand(tensor)) return;
  if ((tensor.flags & TENON_TENSOR_FROZEN) != 0 && !tensor.is_placeholder) return;
  fail(ErrorCode::capture,
       "cannot read a tensor's value while a function is captured, as it differs from call to "
       "call; return the tensor and read it outside, or choose with `where`");
}

void Tracer::view(const TensorState& base) {
  if (!base.is_placeholder) return;
  untraced_.is_tied_to_device = true;
  object(
      "cannot view a tensor's storage while a function is captured, as its layout is not known; "
      "use ops such as slice and permute_dims");
}

void Tracer::join(const TensorState& tensor) {
  if (!graph_.runtime) graph_.runtime = Runtime::share(tensor.runtime);
  dispatch::check_runtime(tensor, graph_.runtime->raw());
}

ValueId Tracer::bind(const Tensor& tensor, const void* key) {
  join(state(tensor));
  if (graph_.values.size() >= most_values_) {
    fail(ErrorCode::out_of_range, "it makes more values than the limit of {}", most_values_);
  }
  const ValueId id = graph_.add(Value(state(tensor)));
  storages_.resize(graph_.values.size());
  storages_[id] = state(tensor).storage;
  bindings_.insert_or_assign(key != nullptr ? key : binding_key(state(tensor)),
                             Binding{tensor, id});
  return id;
}

void Tracer::note_use(const TensorState& tensor) {
  const auto local = locals_.find(tensor.storage);
  if (local == locals_.end() || local->second.is_constant) return;
  const Storage& storage = *tensor.storage;
  const std::size_t bytes = tensor.place->is_host() ? storage.bytes : 0;
  const std::size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(storage.data), bytes});
  if (std::exchange(local->second.used_as, hash).value_or(hash) != hash) object(about_pointers);
}

ValueId Tracer::id_of(TenonTensor* tensor) {
  if (tensor == nullptr) return absent;
  const TensorState& own = state(tensor);
  if (!own.is_placeholder) note_use(own);
  if (const auto known = bindings_.find(binding_key(own)); known != bindings_.end()) {
    return known->second.id;
  }
  if (own.is_placeholder && is_nested_ && outer_ != nullptr) {
    // Each alias is a parameter of its own, since it may have another history.
    if (const auto known = bindings_.find(tensor); known != bindings_.end())
      return known->second.id;
    return closed_over_.emplace_back(bind(Tensor::share(tensor), tensor), false).first;
  }
  if (own.is_placeholder) {
    object("a tensor has no elements, because it was made while another function was captured");
    return absent;
  }
  if (!own.place->is_host() && !locals_.contains(own.storage)) untraced_.is_tied_to_device = true;
  return closed_over_.emplace_back(bind(Tensor::share(tensor)), false).first;
}

void Tracer::object(const char* reason) {
  if (inside_ == Inside::function) throw Error(ErrorCode::capture, reason);
  inside_ = Inside::opaque_definition;
}

void forbid_in_capture(const char* what, const char* advice) {
  if (thread_state.tracer == nullptr) return;
  fail(ErrorCode::capture, "cannot {} while a function is captured; {}", what, advice);
}

}  // namespace tenon::graph
