// Calling ops in the C ABI: where the dispatcher and the recording of gradients meet.
#include <tenon/ops/conversion.hpp>

#include "autograd/node.hpp"
#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "dispatch/run.hpp"
#include "dispatch/uniform.hpp"
#include "graph/function.hpp"

using namespace tenon;
using namespace tenon::core;
using dispatch::Tensors;
using dispatch::TensorSpan;

namespace {

void record(const dispatch::Call& call, Tensors& results) {
  autograd::Operation::record(call.op(), call.device(), call.inputs(), call.attributes(),
                              {results.data(), results.size()});
}

void refuse_recorded_write(const dispatch::Call& call) {
  const bool target_requires_grad = std::ranges::any_of(
      call.targets(), [](TenonTensor* target) { return state(target).requires_grad(); });
  if (!thread_state.grad_enabled || !(target_requires_grad || call.any_input_requires_grad()))
    return;
  fail(ErrorCode::gradient,
       "{} needs a gradient, and writes are not recorded; use the form of {} that returns a new "
       "tensor, or write inside a NoGradScope",
       target_requires_grad ? "the target" : "an input", call.op().name);
}

void run_and_record(const dispatch::Call& call, Tensors& results) {
  if (!call.any_input_requires_grad() || !thread_state.grad_enabled) {
    dispatch::run(call, results);
  } else if (call.has(TENON_CALL_SHAPES_ONLY)) {
    const Override off(thread_state.grad_enabled, false);
    dispatch::run(call, results);
  } else if (call.op().derives_gradient()) {
    const Override watch(thread_state.bypassed_recording, false);
    dispatch::run_definition(call, results);
    // If it computed behind the graph's back, it lacks a rule, and a pass must say so.
    if (thread_state.bypassed_recording && std::ranges::none_of(results, &Tensor::requires_grad)) {
      record(call, results);
    }
  } else {
    {
      const Override off(thread_state.grad_enabled, false);
      dispatch::run(call, results);
    }
    record(call, results);
  }
}

void compute_or_capture(const dispatch::Call& call, const TenonArguments& arguments,
                        Tensors& results) {
  if (!call.targets().empty()) refuse_recorded_write(call);
  if (thread_state.tracer != nullptr) {
    thread_state.tracer->call(call, arguments, results);
  } else {
    run_and_record(call, results);
  }
}

/// For an elementwise call whose inputs promotion would change. To gradients and graphs it is some
/// ordinary calls, of which the last may be a cast.
void call_with_care(const dispatch::Call& call, const TenonArguments& arguments, Tensors& results) {
  graph::Tracer* const tracer = thread_state.tracer;
  const bool is_seen =
      tracer != nullptr || (call.any_input_requires_grad() && thread_state.grad_enabled);
  if (call.own_definition() != nullptr) {
    if (tracer != nullptr) tracer->add_numbers(call, arguments);
    dispatch::run_own_definition(call, results);
  } else if (is_seen || !call.targets().empty()) {
    compute_or_capture(call, arguments, results);
  } else {
    dispatch::run_and_round(call, results);
  }
  if (call.targets().empty() && results.front().dtype() != call.result_dtype()) {
    results.front() = astype(results.front(), call.result_dtype());
  }
}

/// Finds the op, and runs `body` in the state in which ops compute.
template <class Body>
TenonError* with_op(const TenonArguments* given, TensorSpan targets, const Body& body) {
  return guard([&] {
    TenonArguments padded;
    const TenonArguments& arguments = view_sized(given, "arguments", padded);
    dispatch::Dispatcher& runtime = dispatch::runtime_of(arguments, targets);
    const dispatch::OpEntry& entry = runtime.entry(arguments.op);
    try {
      const FloatingPointScope floating_point;
      body(runtime, entry, arguments);
    } catch (const Error& error) {
      rethrow_about(entry.op->name, error);
    }
  });
}

void call(dispatch::Dispatcher& runtime, const dispatch::OpEntry& entry,
          const TenonArguments& arguments, TensorSpan targets, Tensors& results) {
  // Reported while even a small stack has room.
  constexpr int deepest = 32;
  if (thread_state.op_depth == deepest) {
    fail(ErrorCode::plugin, "ops are nested {} deep; does a kernel or definition call its own op?",
         deepest);
  }
  {
    const auto inside = enter_op();
    const dispatch::Call checked(runtime, entry, arguments, targets);
    if (checked.own_definition() != nullptr || checked.is_widened()) [[unlikely]] {
      call_with_care(checked, arguments, results);
    } else {
      compute_or_capture(checked, arguments, results);
    }
  }
  for (const Tensor& result : results) runtime.check_enabled(result.dtype());
}

}  // namespace

TenonError* tenon_call(const TenonArguments* arguments, TenonTensor** result) {
  return with_op(arguments, {}, [&](auto& runtime, const auto& entry, const auto& given) {
    required(result, "result");
    dispatch::UniformCall uniform(runtime, entry, given);
    const bool records = uniform.any_input_requires_grad() && thread_state.grad_enabled;
    if (uniform && thread_state.tracer == nullptr && !(records && entry.op->derives_gradient())) {
      if (Tensor output = uniform.run(); output.defined()) [[likely]] {
        if (records) {
          autograd::Operation::record(*entry.op, uniform.device(), uniform.inputs(), {},
                                      {&output, 1});
        }
        *result = output.release();
        return;
      }
    }
    Tensors results;
    call(runtime, entry, given, {}, results);
    if (results.size() != 1) {
      fail(ErrorCode::invalid_argument, "it gives {} outputs; use tenon_call_list", results.size());
    }
    *result = results.front().release();
  });
}

TenonError* tenon_call_list(const TenonArguments* arguments, TenonTensorList* result) {
  return with_op(arguments, {}, [&](auto& runtime, const auto& entry, const auto& given) {
    required(result, "result");
    Tensors results;
    call(runtime, entry, given, {}, results);
    *result = graph::export_list(std::move(results));
  });
}

TenonError* tenon_call_into(const TenonArguments* arguments, TenonTensor* const* targets,
                            size_t target_count) {
  if (targets == nullptr || target_count == 0) {
    return tenon_error_new(TENON_ERROR_INVALID_ARGUMENT, "there is no target to write into");
  }
  const TensorSpan places(targets, target_count);
  return with_op(arguments, places, [&](auto& runtime, const auto& entry, const auto& given) {
    Tensors results;
    call(runtime, entry, given, places, results);
  });
}

TenonError* tenon_result_type(const TenonValue* values, size_t count, TenonDType* result) {
  return guard([&] {
    required(result, "result") = static_cast<TenonDType>(about("result_type", [&] {
      return dispatch::result_type(required_array(values, count, "values"));
    }));
  });
}

void tenon_tensor_list_release(TenonTensorList* list) {
  if (list == nullptr) return;
  std::for_each_n(list->tensors, list->count, tenon_tensor_release);
  delete[] list->tensors;
  *list = {};
}
