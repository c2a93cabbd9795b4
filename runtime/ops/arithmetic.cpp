// The records of arithmetic.
#include "ops/support.hpp"

namespace tenon::ops {

void register_arithmetic(Registry& registry) {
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
}

}  // namespace tenon::ops
