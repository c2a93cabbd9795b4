// Transforms of functions in the C ABI.
#include <tenon/c/transforms.h>

#include <tenon/ops.hpp>

#include "core/error.hpp"
#include "graph/function.hpp"
#include "graph/transform/derivatives.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

/// A host's function, and the arguments of its call.
struct HostCall {
  explicit HostCall(const TenonFunctionCall* given)
      : call(read_sized(given, "the call")),
        arguments(required_array(call.arguments, call.argument_count, "arguments")) {}

  dispatch::Tensors operator()(dispatch::TensorSpan given) const {
    return graph::call_function(call, given);
  }

  TenonFunctionCall call;
  dispatch::TensorSpan arguments;
};

Tensor with_axis_first(const Tensor& x, std::int64_t axis) {
  if (axis < -x.ndim() || axis >= x.ndim())
    fail(ErrorCode::shape, "an argument of the shape {} has no axis {} to map over", x.shape(),
         axis);
  return axis == 0 ? x : moveaxis(x, axis, 0);
}

dispatch::Tensors map_call(const HostCall& host, const TenonMapOptions& options) {
  if (options.chunk_size < 0) fail(ErrorCode::invalid_argument, "chunk_size is negative");
  dispatch::Tensors batches;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < host.arguments.size(); ++i) {
    const std::int64_t axis = options.in_axes != nullptr ? options.in_axes[i] : 0;
    if (host.arguments[i] == nullptr || axis == TENON_NOT_MAPPED) continue;
    positions.push_back(i);
    batches.push_back(
        with_axis_first(Tensor::share(&checked_tensor(host.arguments[i], "an argument")), axis));
    if (batches.back().size(0) != batches.front().size(0)) {
      fail(ErrorCode::shape, "the mapped axes have the sizes {} and {}", batches.front().size(0),
           batches.back().size(0));
    }
  }
  if (batches.empty()) fail(ErrorCode::invalid_argument, "no argument is mapped");

  const auto on_slices = [&](dispatch::TensorSpan slices) {
    dispatch::Borrowed arguments(host.arguments.begin(), host.arguments.end());
    for (std::size_t i = 0; i < slices.size(); ++i) arguments[positions[i]] = slices[i];
    return host(dispatch::span_of(arguments));
  };
  dispatch::Tensors results = graph::map_over(on_slices, batches, options.chunk_size);
  for (Tensor& result : results) {
    if (options.out_axis != 0)
      result = about("out_axis", [&] { return moveaxis(result, 0, options.out_axis); });
    result = autograd::exclusive(std::move(result));
  }
  return results;
}

}  // namespace

TenonError* tenon_jvp(const TenonFunctionCall* call, TenonTensor* const* directions,
                      TenonTensorList* results, TenonTensorList* tangents) {
  return guard([&] {
    about("jvp", [&] {
      required(results, "results");
      required(tangents, "tangents");
      const HostCall host(call);
      auto found = graph::jvp(host, host.arguments,
                              required_array(directions, host.arguments.size(), "directions"));
      TenonTensorList values = graph::export_list(std::move(found.values));
      const detail::Owner owner(&values, tenon_tensor_list_release);
      *tangents = graph::export_list(std::move(found.tangents));
      *results = std::exchange(values, {});
    });
  });
}

TenonError* tenon_jacobian(const TenonFunctionCall* call, TenonTensor** result) {
  return guard([&] {
    about("jacobian", [&] {
      required(result, "result");
      const HostCall host(call);
      *result = graph::jacobian(host, host.arguments).release();
    });
  });
}

TenonError* tenon_vmap(const TenonFunctionCall* call, const TenonMapOptions* options,
                       TenonTensorList* results) {
  return guard([&] {
    about("vmap", [&] {
      required(results, "results");
      *results = graph::export_list(map_call(
          HostCall(call), options != nullptr ? read_sized(options, "options") : TenonMapOptions{}));
    });
  });
}
