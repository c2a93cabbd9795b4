// The records of exponentials, logarithms and powers.
#include <numbers>

#include "ops/functions.hpp"

namespace tenon::ops {
namespace {

constexpr Domain positive_numbers{0.5, 4};

/// x1 - x2, but 0 for equal infinities.
Tensor gap(const Tensor& x1, const Tensor& x2) { return where(isinf(x1) & (x1 == x2), 0, x1 - x2); }

Tensor define_logaddexp(const Tensor& x1, const Tensor& x2) {
  return maximum(x1, x2) + log1p(exp(-abs(gap(x1, x2))));
}

Tensor define_sigmoid(const Tensor& x) {
  const Tensor is_left = real(x) < 0;
  const Tensor small = exp(where(is_left, x, -x));
  const Tensor numerator = where(is_left, small, 1);
  if (!is_complex(x.dtype())) return numerator / (1 + small);
  // The real part of 1 + small, in a form that does not cancel near the poles.
  const Tensor depth = -abs(real(x));
  const Tensor re = 2 * exp(depth) * square(cos(imag(x) / 2)) - expm1(depth);
  return numerator / with_parts(x, where(isinf(depth), 1, re), imag(small));
}

void register_exponentials(Registry& registry) {
  unary(registry, "exp", "e to the power of x.")
      .promotes_to_floating()
      .gradient(slope_by_result([](const Tensor& y) { return y; }));

  unary(registry, "expm1", "exp(x) - 1, accurate near 0.")
      .promotes_to_floating()
      .gradient(slope([](const Tensor& x) { return exp(x); }));

  unary(registry, "sigmoid", "1 / (1 + exp(-x)).")
      .promotes_to_floating()
      .define(rounded_once(define_sigmoid))
      .gradient(slope_by_result([](const Tensor& y) { return y * (1 - y); }));

  unary(registry, "softplus", "log(1 + exp(x)), without overflow.")
      .promotes_to_floating()
      .dtypes(dtypes::floating)
      .define([](const Tensor& x) { return logaddexp(x, 0); })
      .gradient(slope([](const Tensor& x) { return sigmoid(x); }));

  binary(registry, "logaddexp", "log(exp(x1) + exp(x2)), without overflow.", {-2, 2})
      .keeps_numbers()
      .promotes_to_floating()
      .dtypes(dtypes::floating)
      .define(rounded_once(define_logaddexp))
      .gradient("x1", [](const Tensor& grad, const Tensor& x1,
                         const Tensor& x2) { return grad * sigmoid(gap(x1, x2)); })
      .gradient("x2", [](const Tensor& grad, const Tensor& x1, const Tensor& x2) {
        return grad * sigmoid(gap(x2, x1));
      });
}

/// The logarithm to the base in which that of e is `of_e`. A complex product would turn an infinite
/// part into NaN.
template <const double& of_e>
Tensor define_log(const Tensor& x) {
  const Tensor y = log(x);
  return is_complex(x.dtype()) ? with_parts(y, real(y) * of_e, imag(y) * of_e) : y * of_e;
}

void register_logarithms(Registry& registry) {
  unary(registry, "log", "The natural logarithm.", positive_numbers)
      .promotes_to_floating()
      .gradient(inverse_slope([](const Tensor& x) { return x; }));

  unary(registry, "log1p", "log(1 + x), accurate near 0.", {-0.5, 4})
      .promotes_to_floating()
      .gradient(inverse_slope([](const Tensor& x) { return 1 + x; }));

  unary(registry, "log2", "The logarithm to base 2.", positive_numbers)
      .promotes_to_floating()
      .define(rounded_once(define_log<std::numbers::log2e>))
      .gradient(slope([](const Tensor& x) { return std::numbers::log2e / x; }));

  unary(registry, "log10", "The logarithm to base 10.", positive_numbers)
      .promotes_to_floating()
      .define(rounded_once(define_log<std::numbers::log10e>))
      .gradient(slope([](const Tensor& x) { return std::numbers::log10e / x; }));
}

Tensor define_rsqrt(const Tensor& x) {
  const Tensor root = sqrt(x);
  if (!is_complex(x.dtype())) return 1 / root;
  const Tensor magnitude = abs(root);
  const Tensor is_limit = (magnitude == 0) | isinf(magnitude);
  return with_parts(x, where(is_limit, 1, real(root) / magnitude) / magnitude,
                    copysign(where(is_limit, 0, imag(root) / magnitude / magnitude), -imag(x)));
}

/// x2 * x1^(x2 - 1), which is 0 where x2 is 0 even if that power is infinite. Only a gradient by
/// x2 can tell which power stands in for it, so a constant exponent need not meet the base.
Tensor pow_gradient_by_base(const Tensor& grad, const Tensor& x1, const Tensor& x2) {
  const Tensor exponent = as_dtype(x2, grad.dtype());
  const Tensor is_flat = x2.requires_grad() ? (x2 == 0) & ~isfinite(1 / x1) : x2 == 0;
  return grad * conjugate(exponent * pow(x1, where(is_flat, 0, exponent - 1)));
}

/// y * log x1, which is 0 where x1 is 0 and y is finite.
Tensor pow_gradient_by_exponent(const Tensor& grad, const Tensor& x1, Unused, const Tensor& y) {
  return grad * conjugate(y * log(where((x1 == 0) & isfinite(y), 1, as_dtype(x1, y.dtype()))));
}

Tensor hypot_gradient(const Tensor& grad, const Tensor& x, const Tensor& y) {
  return grad * (x / where(y == 0, 1, y));
}

void register_powers(Registry& registry) {
  binary(registry, "pow", "x1 to the power of x2. Integers wrap, and a negative power truncates.",
         {0.5, 2})
      .keeps_numbers()
      .dtypes(dtypes::numeric)
      .gradient("x1", pow_gradient_by_base)
      .gradient("x2", pow_gradient_by_exponent);

  unary(registry, "sqrt", "The square root.", positive_numbers)
      .promotes_to_floating()
      .gradient(
          [](const Tensor& grad, Unused, const Tensor& y) { return grad / conjugate(y + y); });

  unary(registry, "rsqrt", "1 / sqrt(x).", positive_numbers)
      .promotes_to_floating()
      .define(rounded_once(define_rsqrt))
      .gradient(slope_by_result([](const Tensor& y) { return -0.5 * y * y * y; }));

  binary(registry, "hypot", "sqrt(x1 * x1 + x2 * x2), without early overflow or underflow.")
      .keeps_numbers()
      .promotes_to_floating()
      .dtypes(dtypes::floating)
      .gradient("x1", [](const Tensor& grad, const Tensor& x1, Unused,
                         const Tensor& y) { return hypot_gradient(grad, x1, y); })
      .gradient("x2", [](const Tensor& grad, Unused, const Tensor& x2, const Tensor& y) {
        return hypot_gradient(grad, x2, y);
      });
}

}  // namespace

void register_exponential(Registry& registry) {
  register_exponentials(registry);
  register_logarithms(registry);
  register_powers(registry);
}

}  // namespace tenon::ops
