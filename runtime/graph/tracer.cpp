// Tracer: which value each tensor stands for, and what may be done with it.
#include "graph/tracer.hpp"

#include "core/error.hpp"
#include "dispatch/copy.hpp"

namespace tenon::graph {
namespace {

using namespace core;

const void* binding_key(const TensorState& tensor) {
  return tensor.is_placeholder ? static_cast<const void*>(tensor.storage) : &tensor;
}

/// Whether nobody else can reach the tensor's elements.
bool is_private(const Tensor& tensor) {
  const TensorState& own = state(tensor);
  return own.references.unique() && own.storage->references.unique() && !own.requires_grad() &&
         (own.storage->capacity != 0 || own.count == 0);
}

}  // namespace

Tracer::Tracer(std::size_t most_values) noexcept
    : outer_(std::exchange(thread_state.tracer, this)), most_values_(most_values) {}

Tracer::~Tracer() { thread_state.tracer = outer_; }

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
  thread_state.tracer = outer_;
  restore_calls();

  std::vector<bool> is_constant(graph_.values.size());
  std::vector<Tensor> tensors(graph_.values.size());
  for (auto& [key, binding] : bindings_) {
    if (state(binding.tensor).is_placeholder) continue;
    const auto local = locals_.find(state(binding.tensor).storage);
    is_constant[binding.id] = local != locals_.end() && local->second.is_constant;
    tensors[binding.id] = binding.tensor;
  }
  // What is then held only here cannot change any more.
  results.clear();
  bindings_.clear();
  locals_.clear();

  Capture capture;
  const auto uses = count_uses(graph_);
  for (const auto& [id, is_parameter] : closed_over_) {
    if (!is_parameter && uses[id] == 0) continue;
    if (!is_parameter && (is_constant[id] || is_private(tensors[id]))) {
      graph_.values[id].set_constant(tensors[id]);
    } else {
      graph_.inputs.push_back(id);
      capture.parameters.push_back(std::move(tensors[id]));
    }
  }
  capture.graph = std::move(graph_);
  capture.variables = std::move(variables_);
  auto& positions = capture.variables.arguments;
  std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return capture;
}

Tensor Tracer::empty(TenonRuntime& runtime, DeviceState& device, DType dtype, Extents shape) {
  if (inside_ != Inside::function) return placeholder(runtime, device, dtype, shape);
  Tensor tensor = allocate(runtime, device, dtype, shape);
  locals_.emplace(state(tensor).storage, Local{tensor});
  return tensor;
}

void Tracer::read(const TensorState& tensor) const {
  if (locals_.contains(tensor.storage)) return;
  fail(ErrorCode::capture,
       "cannot read a tensor's value while a function is captured, as it differs from call to "
       "call; return the tensor and read it outside, or choose with `where`");
}

bool Tracer::write(const TensorState& target, TensorState* source, bool is_from_host) {
  if (inside_ != Inside::function && source != nullptr && target.is_placeholder &&
      target.storage->references.unique() && !bindings_.contains(binding_key(target))) {
    assign(target, is_from_host ? state(dispatch::copy_of(*source)) : *source);
    return false;
  }
  const auto local = locals_.find(target.storage);
  if (inside_ == Inside::function && local != locals_.end() && !local->second.is_constant &&
      !local->second.used_as &&
      (source == nullptr || is_from_host || locals_.contains(source->storage))) {
    return true;
  }
  object(about_writing);
  return false;
}

void Tracer::differentiate(TenonTensor* variable) {
  if (!state(variable).is_placeholder) {
    variables_.closed_over.push_back(Tensor::share(variable));
    return;
  }
  // Arguments are the first values.
  const ValueId id = id_of(variable);
  if (id < graph_.inputs.size()) variables_.arguments.push_back(id);
}

void Tracer::view(const TensorState& base) {
  if (!base.is_placeholder) return;
  object(
      "cannot view a tensor's storage while a function is captured, as its layout is not known; "
      "use ops such as slice and permute_dims");
}

void Tracer::join(const TensorState& tensor) {
  if (!graph_.runtime) graph_.runtime = Runtime::share(tensor.runtime);
  dispatch::check_runtime(tensor, graph_.runtime->raw());
}

ValueId Tracer::bind(const Tensor& tensor) {
  join(state(tensor));
  if (graph_.values.size() >= most_values_) {
    fail(ErrorCode::out_of_range, "it makes more values than the limit of {}", most_values_);
  }
  const ValueId id = graph_.add(Value(state(tensor)));
  bindings_.insert_or_assign(binding_key(state(tensor)), Binding{tensor, id});
  return id;
}

void Tracer::note_use(const TensorState& tensor) {
  const auto local = locals_.find(tensor.storage);
  if (local == locals_.end() || local->second.is_constant) return;
  const Storage& storage = *tensor.storage;
  const std::size_t bytes = tensor.place->is_host() ? storage.bytes : 0;
  const std::size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(storage.data), bytes});
  if (std::exchange(local->second.used_as, hash).value_or(hash) != hash) object(about_writing);
}

ValueId Tracer::id_of(TenonTensor* tensor) {
  if (tensor == nullptr) return absent;
  const TensorState& own = state(tensor);
  if (!own.is_placeholder) note_use(own);
  if (const auto known = bindings_.find(binding_key(own)); known != bindings_.end()) {
    return known->second.id;
  }
  if (own.is_placeholder) {
    object("a tensor has no elements, because it was made while another function was captured");
    return absent;
  }
  return closed_over_.emplace_back(bind(Tensor::share(tensor)), false).first;
}

void Tracer::object(const char* reason) {
  if (inside_ == Inside::function) throw Error(ErrorCode::capture, reason);
  inside_ = Inside::spoilt_definition;
}

void forbid_in_capture(const char* what, const char* advice) {
  if (thread_state.tracer == nullptr) return;
  fail(ErrorCode::capture, "cannot {} while a function is captured; {}", what, advice);
}

}  // namespace tenon::graph
