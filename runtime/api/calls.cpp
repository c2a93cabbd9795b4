// Calling ops in the C ABI: where the dispatcher and the recording of gradients meet.
#include "autograd/node.hpp"
#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "dispatch/run.hpp"

using namespace tenon;
using namespace tenon::core;
using dispatch::Tensors;
using dispatch::TensorSpan;

namespace {

void run_and_record(const dispatch::Call& call, Tensors& results) {
  const bool target_requires_grad = std::ranges::any_of(
      call.targets(), [](TenonTensor* target) { return state(target).requires_grad(); });
  if (!(call.any_input_requires_grad() || target_requires_grad) || !thread_state.grad_enabled) {
    dispatch::run(call, results);
  } else if (!call.targets().empty()) {
    fail(ErrorCode::gradient,
         "{} needs a gradient, and writes are not recorded; use the form of {} that returns a new "
         "tensor, or write inside a NoGradScope",
         target_requires_grad ? "the target" : "an input", call.op().name);
  } else if (call.op().rules().empty() && call.op().is_defined()) {
    dispatch::run_definition(call, results);
  } else {
    {
      const Override off(thread_state.grad_enabled, false);
      dispatch::run(call, results);
    }
    autograd::Operation::record(call, results);
  }
}

/// Makes the call, and gives its results to `deliver`.
template <class Deliver>
TenonError* call(const TenonArguments* given, TensorSpan targets, const Deliver& deliver) {
  return guard([&] {
    const TenonArguments arguments = read_sized(given, "arguments");
    dispatch::Dispatcher& runtime = dispatch::runtime_of(arguments, targets);
    const dispatch::OpEntry& entry = runtime.entry(arguments.op);
    try {
      Tensors results;
      {
        const FloatingPointScope floating_point;
        const Override inside(thread_state.inside_op, true);
        run_and_record(dispatch::Call(runtime, entry, arguments, targets), results);
      }
      for (const Tensor& result : results) runtime.check_enabled(result.dtype());
      deliver(results);
    } catch (const Error& error) {
      rethrow_about(entry.op->name, error);
    }
  });
}

}  // namespace

TenonError* tenon_call(const TenonArguments* arguments, TenonTensor** result) {
  return call(arguments, {}, [&](Tensors& results) {
    if (results.size() != 1) {
      fail(ErrorCode::invalid_argument, "it gives {} outputs; use tenon_call_list", results.size());
    }
    required(result, "result");
    *result = results.front().take();
  });
}

TenonError* tenon_call_list(const TenonArguments* arguments, TenonTensorList* result) {
  return call(arguments, {}, [&](Tensors& results) {
    required(result, "result");
    *result = {new TenonTensor*[results.size()], results.size()};
    std::ranges::transform(results, result->tensors, &Tensor::take);
  });
}

TenonError* tenon_call_into(const TenonArguments* arguments, TenonTensor* const* targets,
                            size_t target_count) {
  if (targets == nullptr || target_count == 0) {
    return tenon_error_new(TENON_ERROR_INVALID_ARGUMENT, "there is no target to write into");
  }
  return call(arguments, {targets, target_count}, [](const Tensors& /*results*/) {});
}

void tenon_list_release(TenonTensorList* list) {
  if (list == nullptr) return;
  std::for_each_n(list->tensors, list->count, tenon_tensor_release);
  delete[] list->tensors;
  *list = {};
}
