// The faulty plugin's entry point and ops.
#include <tenon/plugin.hpp>

#include "faulty.hpp"

namespace tenon::test {
namespace {

void add_square_kernel(OpBuilder& op, const std::string& fault) {
  op.kernel<float, double, std::complex<double>>("cpu", [fault]<class T>(Tensor x, Tensor y) {
    if (fault == "always_declines" || (fault == "float64_declines" && std::is_same_v<T, double>)) {
      throw Error(ErrorCode::declined, "not today");
    }
    const auto in = x.accessor<const T, 1>();
    const auto out = y.accessor<T, 1>();
    const std::int64_t count = x.size() + (fault == "overruns" ? 1 : 0);
    for (std::int64_t i = 0; i < count; ++i) {
      const T value = fault == "ignores_input_strides" ? in.data()[i] : in(i);
      const bool coarse = fault == "imprecise_float32" && std::is_same_v<T, float>;
      (fault == "ignores_target_strides" ? out.data()[i] : out(i)) =
          value * value * T(coarse ? 1.001 : 1);
      if (fault == "writes_input") const_cast<T&>(in(i)) = 0;
    }
    if (fault == "wrong_when_long" && count > 5000) out(4999) = out(4998) * out(4997);
  });
}

void add_square(Registry& registry, const std::string& fault) {
  auto& op = registry.op("faulty.square", "The square of each element of a vector.").input("x");
  op.dtypes(DType::float32 | DType::float64 | DType::complex128);
  op.shape([fault](TensorSpec x) {
    if (x.shape.size() != 1) throw Error(ErrorCode::shape, "needs a vector");
    x.shape[0] += (fault == "shape_too_long" ? 1 : 0) - (fault == "shape_too_short" ? 1 : 0);
    return x;
  });
  add_square_kernel(op, fault);
  // Without it, the other checks must find the fault by themselves.
  if (fault.empty() || fault.starts_with("definition") || fault == "wrong_when_long" ||
      fault.ends_with("declines")) {
    op.define([fault](Tensor x) {
      if (fault == "definition_has_another_shape") return sum(x * x);
      return fault == "definition_differs" ? x * x * x : x * x;
    });
  }
  op.gradient([fault](Tensor grad, Tensor x) {
    if (fault == "gradient_detaches") x = x.detach();
    if (fault != "gradient_lacks_conj") x = conj(x);
    return grad * x * (fault == "wrong_gradient" ? 3 : 2);
  });
  if (fault == "wrong_tangent") op.tangent([](Tensor tangent, Tensor x) { return tangent * x; });
  if (fault == "wrong_batch") op.batch([](Tensor x) { return x * x[0]; });
  if (fault != "no_samples") op.sample({.shapes = {{5}}});
}

/// Overrides the CPU's own kernel, with a step of its engine.
void add_override(Registry& registry, const std::string& fault) {
  auto kernel = detail::sized<TenonKernel>();
  kernel.op = "subtract";
  kernel.device_type = "cpu";
  kernel.dtypes = 1U << TENON_INT64;
  kernel.priority = 1;
  kernel.state = &registry.own<std::string>(fault);
  kernel.tile = [](void* state, const void* const* inputs, void* output, std::size_t count,
                   const TenonValue*) -> TenonError* {
    const std::string& planted = *static_cast<std::string*>(state);
    const auto* x1 = static_cast<const std::uint64_t*>(inputs[0]);
    const auto* x2 = static_cast<const std::uint64_t*>(inputs[1]);
    auto* y = static_cast<std::uint64_t*>(output);
    const bool narrow = planted == "override_differs";
    const bool early = planted == "fails_in_place";
    for (std::size_t i = 0; i < count; ++i) {
      if (early) y[i] = 0;
      y[i] = narrow ? static_cast<std::int32_t>(x1[i] - x2[i]) : x1[i] - x2[i];
    }
    return nullptr;
  };
  check(tenon_register_kernel(registry.raw(), &kernel));
}

}  // namespace
}  // namespace tenon::test

TENON_PLUGIN("faulty", "1", registry) {
  const std::string fault = registry.option<std::string>("fault").value_or("");
  // Checking a device takes most of the time, so the faults of ops go without one.
  const std::string part = registry.option<std::string>("part").value_or("ops");
  if (part == "backend") {
    tenon::test::register_faulty_backend(registry, fault);
  } else if (part == "engine") {
    tenon::test::register_faulty_engine(registry, fault);
  } else if (part == "compiler") {
    tenon::test::register_faulty_compiler(registry, fault);
  } else {
    tenon::test::add_square(registry, fault);
    tenon::test::add_override(registry, fault);
  }
}
