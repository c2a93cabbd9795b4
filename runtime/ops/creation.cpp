// The records of the ops that make tensors from attributes alone.
#include "dispatch/numbers.hpp"
#include "ops/support.hpp"

namespace tenon::ops {

void register_creation(Registry& registry) {
  registry.op("full", "A tensor with one value throughout.")
      .attribute<Shape>("shape")
      .attribute<Scalar>("fill_value")
      .attribute<std::optional<DType>>("dtype")
      .attribute<std::optional<Device>>("device")
      .define([](const Context& context, const Shape& shape, Scalar fill_value,
                 std::optional<DType> dtype, const std::optional<Device>& /*device*/) {
        TenonRuntime* runtime = context.raw()->runtime;
        const DType type =
            dtype.value_or(DType{tenon_runtime_default_dtype(runtime, fill_value.raw().kind)});
        Tensor result = context.runtime().empty(shape, type, context.device());
        copy(result, dispatch::number_tensor(*runtime, fill_value.raw(), type));
        return result;
      })
      .sample({.attributes = {{"shape", {2, 3}}, {"fill_value", 1.5}}});
}

}  // namespace tenon::ops
