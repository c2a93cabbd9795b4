// Carrying out a call: the shape rule, then a kernel, the definition or the CPU.
#include "dispatch/run.hpp"

#include <map>
#include <tenon/ops/conversion.hpp>

#include "core/error.hpp"
#include "core/profile_scope.hpp"
#include "dispatch/copy.hpp"
#include "dispatch/elementwise.hpp"
#include "dispatch/kernels.hpp"

namespace tenon::dispatch {
namespace {

using namespace core;

/// Returns `specs`, filled, or null if the op has no shape rule.
const Specs* infer(const Call& call, Specs& specs) {
  if (call.op().has(TENON_OP_ELEMENTWISE)) {
    specs.push_back(infer_elementwise(call));
    return &specs;
  }
  if (call.op().shape_rule.function == nullptr) return nullptr;
  Frame frame(call.runtime(), call.op(), call.device(), call.inputs(), call.attributes().data());
  frame.declared = &specs;
  frame.run(call.op().shape_rule);
  return &specs;
}

/// Checks all that could stop a write, so that a failed call leaves its targets untouched.
void check_targets(TensorSpan targets, const Specs& specs) {
  check_target_specs(targets, specs);
  for (std::size_t i = 1; i < targets.size(); ++i) {
    for (const TenonTensor* earlier : targets.first(i)) {
      if (overlap(*earlier, *targets[i])) {
        fail(ErrorCode::invalid_argument,
             "two outputs have the same target, or targets that overlap");
      }
    }
  }
  for (TenonTensor* target : targets) state(target).storage->note_write();
}

std::string to_text(const Specs& specs) {
  Names names;
  for (const auto& [shape, dtype] : specs) names.push_back(text("{} {}", dtype, shape));
  return "[" + join(names) + "]";
}

void define(const Call& call, const Work& work, Tensors& results) {
  const Tensors held = call.op().has(TENON_OP_ELEMENTWISE) ? conform_inputs(call, work) : Tensors();
  const Borrowed conformed = borrow_all(held);
  Values attributes;
  if (&work.device != &call.device()) {
    for (const TenonValue& value : call.attributes()) {
      attributes.push_back(value.kind == TENON_KIND_DEVICE ? detail::box(work.device.name())
                                                           : value);
    }
  }
  Frame frame(call.runtime(), call.op(), work.device,
              held.empty() ? work.inputs : span_of(conformed),
              attributes.empty() ? call.attributes().data() : attributes.data());
  frame.outputs = work.targets.data();
  frame.output_count = work.targets.size();
  frame.returned = &results;
  frame.run(call.op().definition);
  const auto agrees = [](const Tensor& result, const TensorSpec& spec) {
    return result.dtype() == spec.dtype && equal(shape_of(state(result)), extents(spec.shape));
  };
  if (work.specs != nullptr && !std::ranges::equal(results, *work.specs, agrees)) {
    fail(ErrorCode::plugin, "its definition gives {}, but its shape rule says {}",
         to_text(specs_of(results)), to_text(*work.specs));
  }
}

/// As in "float32 on cuda:0".
std::string describe_case(const Call& call) {
  const std::optional<DType> dtype = call.dtype();
  return text("{} on {}", dtype ? to_string(*dtype) : "this call", call.device().name());
}

bool has_kernel_from(const OpEntry& entry, std::string_view plugin) {
  return std::ranges::count(entry.kernels, plugin, &KernelRecord::plugin) != 0;
}

[[noreturn]] void fail_no_kernel(const Call& call, const Specs* specs) {
  if (has_kernel(call, call.device(), specs)) {
    fail(ErrorCode::unsupported, "every kernel for {} declined the call", describe_case(call));
  }
  if (has_only_older_kernels(call, specs)) {
    fail(ErrorCode::unsupported,
         "every kernel for {} is older than an argument that the call gives; update its plugin, "
         "or leave the last arguments of {} at their defaults",
         describe_case(call), call.op().signature());
  }
  if (const char* plugin = call.op().kernel_plugin;
      plugin != nullptr && !has_kernel_from(call.entry(), plugin)) {
    fail(ErrorCode::unsupported,
         "no kernel for {}; it needs the plugin \"{}\", which is not loaded; `tenon info` says why",
         describe_case(call), plugin);
  }
  std::map<std::string_view, TenonDTypeSet> offered;
  for (const KernelRecord* kernel : call.entry().kernels) {
    offered[kernel->device.type()] |= kernel->dtypes;
  }
  Names lines;
  for (const auto& [type, dtypes] : offered) {
    lines.push_back(text("{} ({})", type, join(dtype_names(DTypeSet(dtypes)))));
  }
  fail(
      ErrorCode::unsupported, "no kernel for {}; {}", describe_case(call),
      lines.empty() ? "no loaded plugin has any" : "there are kernels for " + join(lines, " and "));
}

/// Does what the config's "fallback" says of a call that is about to leave its device.
void announce_fallback(const Call& call, ProfileScope& scope) {
  const Dispatcher& runtime = call.runtime();
  if (runtime.settings().fallback == Fallback::error) {
    fail(ErrorCode::unsupported,
         "no kernel for {}, and the config's /fallback forbids running it on cpu",
         describe_case(call));
  }
  if (runtime.settings().fallback == Fallback::warn && !call.op().warned.exchange(true)) {
    runtime.log().warn(
        text("{}: no kernel for {}, so it runs on cpu", call.op().name, describe_case(call)));
  }
  scope.note_fallback();
}

/// With `by_definition`, gradients flow through the moves and the ops between them.
void fall_back(const Call& call, const Work& work, bool by_definition, Tensors& results) {
  announce_fallback(call, work.scope);
  const auto move = [&](TenonTensor* x, DeviceState& device) {
    if (x == nullptr || state(x).place == &device) return Tensor::share(x);
    return by_definition ? Tensor::share(x).to(device.name())
                         : copy_of(state(x), device, state(x).type());
  };
  DeviceState& host = call.runtime().host();
  Tensors moved;
  for (TenonTensor* input : call.inputs()) moved.push_back(move(input, host));
  const Borrowed inputs = borrow_all(moved);
  const Work on_host{host, span_of(inputs), work.specs, {}, work.scope};
  if (by_definition || !run_kernels(call, on_host, results)) {
    if (!call.op().is_defined()) {
      fail(ErrorCode::unsupported, "no kernel for {}, and those for cpu declined the call",
           describe_case(call));
    }
    define(call, on_host, results);
  }
  if (!work.targets.empty()) return;
  for (Tensor& result : results) result = move(result.raw(), call.device());
}

bool falls_back_whole(const Call& call) {
  return !call.device().is_host() && call.runtime().falls_back_whole(call);
}

void run_without_kernel(const Call& call, const Work& work, Tensors& results) {
  if (call.op().is_defined()) {
    if (!falls_back_whole(call)) return define(call, work, results);
  } else if (call.device().is_host() || !has_kernel(call, call.runtime().host(), work.specs)) {
    fail_no_kernel(call, work.specs);
  }
  fall_back(call, work, false, results);
}

/// A call that only gives views of its inputs has moved no bytes.
void finish(ProfileScope& scope, const Call& call, const Tensors& results) {
  if (!scope) return;
  if (!call.targets().empty()) return scope.finish(call.inputs(), call.targets());
  const auto is_view = [&](const Tensor& result) {
    return std::ranges::any_of(call.inputs(), [&](TenonTensor* input) {
      return input != nullptr && state(input).storage == state(result).storage;
    });
  };
  if (!results.empty() && std::ranges::all_of(results, is_view)) return scope.finish({}, {});
  scope.finish(call.inputs(), span_of(borrow_all(results)));
}

void run_into(const Call& call, TensorSpan targets, Tensors& results) {
  Specs specs;
  const Specs* const declared = infer(call, specs);
  const bool has_targets = !targets.empty();
  if (has_targets && declared != nullptr) check_targets(targets, specs);
  if (call.has(TENON_CALL_SHAPES_ONLY) && declared != nullptr) {
    for (const auto& [shape, dtype] : specs) {
      results.push_back(allocate(call.runtime(), call.device(), dtype, extents(shape)));
    }
    return;
  }
  ProfileScope scope(call.runtime(), call.op().name, call.device());
  const Work work{call.device(), call.inputs(), declared, targets, scope};
  if (call.has(TENON_CALL_BY_DEFINITION)) {
    define(call, work, results);
  } else if (!run_kernels(call, work, results)) {
    run_without_kernel(call, work, results);
  }
  if (has_targets) {
    if (work.specs == nullptr) check_targets(work.targets, specs_of(results));
    copy_all(work.targets, results);
  }
  finish(scope, call, results);
}

}  // namespace

void check_target_specs(TensorSpan targets, const Specs& specs) {
  if (targets.size() != specs.size()) {
    fail(ErrorCode::invalid_argument, "it gives {} outputs, but there are {} targets", specs.size(),
         targets.size());
  }
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const TensorState& target = state(targets[i]);
    if (!equal(shape_of(target), extents(specs[i].shape))) {
      fail(ErrorCode::shape, "the result has the shape {}, but the target has {}", specs[i].shape,
           Shape(shape_of(target)));
    }
    if (kind_of(target.type()) < kind_of(specs[i].dtype)) {
      fail(ErrorCode::dtype,
           "the result is {}, which a target of {} cannot hold; convert it with copy",
           specs[i].dtype, target.type());
    }
  }
}

Specs specs_of(const Tensors& tensors) {
  Specs specs;
  for (const Tensor& tensor : tensors) specs.push_back({tensor.shape(), tensor.dtype()});
  return specs;
}

std::optional<Specs> specs_by_rule(const Call& call) {
  Specs specs;
  return infer(call, specs) != nullptr ? std::optional(std::move(specs)) : std::nullopt;
}

void run(const Call& call, Tensors& results) { run_into(call, call.targets(), results); }

void run_and_round(const Call& call, Tensors& results) {
  const Tensor rounded = allocate_elementwise(call, call.device(),
                                              {infer_elementwise(call).shape, call.result_dtype()});
  if (!call.has(TENON_CALL_SHAPES_ONLY)) run_into(call, std::array{rounded.raw()}, results);
  results = {rounded};
}

void run_own_definition(const Call& call, Tensors& results) {
  const Specs specs{{infer_elementwise(call).shape, call.result_dtype()}};
  if (!call.targets().empty()) check_targets(call.targets(), specs);
  Frame frame(call.runtime(), call.op(), call.device(), call.inputs(), call.attributes().data());
  frame.outputs = call.targets().data();
  frame.output_count = call.targets().size();
  frame.returned = &results;
  frame.run(*call.own_definition());
  if (results.size() != 1 || results.front().shape() != specs.front().shape) {
    fail(ErrorCode::plugin, "its definition gives {}, and not {}", to_text(specs_of(results)),
         to_text(specs));
  }
  if (call.targets().empty() || results.front().raw() == call.targets().front()) return;
  tenon::copy(Tensor::share(call.targets().front()), results.front());
}

void run_definition(const Call& call, Tensors& results) {
  Specs specs;
  ProfileScope scope(call.runtime(), call.op().name, call.device());
  const Work work{call.device(), call.inputs(), infer(call, specs), {}, scope};
  if (thread_state.tracer == nullptr && !call.has(TENON_CALL_BY_DEFINITION) &&
      falls_back_whole(call)) {
    fall_back(call, work, true, results);
  } else {
    define(call, work, results);
  }
  finish(scope, call, results);
}

}  // namespace tenon::dispatch
