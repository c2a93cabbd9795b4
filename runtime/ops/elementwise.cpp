// The records of the elementwise ops. A holomorphic f has the gradient grad * conj(f').
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

/// `conj`, without its copy of a real tensor.
Tensor conjugate(const Tensor& x) { return is_complex(x.dtype()) ? conj(x) : x; }

OpBuilder& unary(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc).input("x").elementwise().sample({.shapes = {{3, 5}}});
}

/// The samples stay clear of zero, where division has its pole.
OpBuilder& binary(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x1")
      .input("x2")
      .elementwise()
      .sample({.shapes = {{3, 5}, {3, 5}}, .low = 1, .high = 4})
      .sample({.shapes = {{2, 1, 3}, {4, 1}}, .low = 1, .high = 4});
}

}  // namespace

void register_elementwise(Registry& registry) {
  binary(registry, "add", "x1 + x2; for bools, \"or\".")
      .gradient("x1", pass_on)
      .gradient("x2", pass_on);

  binary(registry, "subtract", "x1 - x2.")
      .dtypes(dtypes::numeric)
      .gradient("x1", pass_on)
      .gradient("x2", [](const Tensor& grad) { return -grad; });

  binary(registry, "multiply", "x1 * x2; for bools, \"and\".")
      .gradient("x1",
                [](const Tensor& grad, Unused, const Tensor& x2) { return grad * conjugate(x2); })
      .gradient("x2", [](const Tensor& grad, const Tensor& x1) { return grad * conjugate(x1); });

  binary(registry, "divide", "x1 / x2.")
      .floating()
      .gradient("x1",
                [](const Tensor& grad, Unused, const Tensor& x2) { return grad / conjugate(x2); })
      .gradient("x2", [](const Tensor& grad, const Tensor& x1, const Tensor& x2) {
        // Two divisions, since the square of x2 could overflow.
        return -(grad * conjugate(x1 / x2 / x2));
      });

  unary(registry, "negative", "-x.").dtypes(dtypes::numeric).gradient([](const Tensor& grad) {
    return -grad;
  });

  unary(registry, "conj", "The complex conjugate.")
      .dtypes(dtypes::numeric)
      .define([](const Tensor& x) {
        Tensor result = clone(x);
        if (is_complex(x.dtype())) negative(imag(x), {.out = imag(result)});
        return result;
      })
      .gradient([](const Tensor& grad) { return conjugate(grad); });

  unary(registry, "exp", "e to the power of x.")
      .floating()
      .gradient([](const Tensor& grad, Unused, const Tensor& y) { return grad * conjugate(y); });

  unary(registry, "tanh", "The hyperbolic tangent.")
      .floating()
      .gradient([](const Tensor& grad, Unused, const Tensor& y) {
        return grad * conjugate(1 - (y * y));
      });
}

}  // namespace tenon::ops
