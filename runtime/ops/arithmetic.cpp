// The records of arithmetic.
#include <limits>

#include "ops/mixed.hpp"

namespace tenon::ops {
namespace {

/// A divisor that leaves zero as it is.
Tensor or_one(const Tensor& magnitude) { return where(magnitude == 0, 1, magnitude); }

OpBuilder& arithmetic(Registry& registry, const char* name, const char* doc) {
  return binary(registry, name, doc).keeps_numbers();
}

/// One input is a number, which alone is safe to negate.
Tensor exact_sum(const Tensor& x1, const Tensor& x2) {
  const bool is_first = !is_integer(x1.dtype());
  return exact_difference(is_first ? x2 : x1, -(is_first ? x1 : x2));
}

/// Only a dividend's last digits matter to the result.
Tensor exact_remainder(const Tensor& x1, const Tensor& x2) {
  const Tensor divisor = astype(x2, DType::float64);
  if (!is_integer(x1.dtype())) return remainder(astype(x1, DType::float64), divisor);
  const auto [high, low] = high_and_low(x1);
  return remainder(remainder(high, divisor) + low, divisor);
}

// As a complex number, a real one has an imaginary part of 0, which would turn an infinity to NaN.

Tensor multiply_by_real(const Context& context, const Tensor& x1, const Tensor& x2) {
  const bool is_first = is_complex(x1.dtype());
  return detail::elementwise<"multiply_parts">(target_of(context), is_first ? x1 : x2,
                                               is_first ? x2 : x1);
}

Tensor divide_with_real(const Context& context, const Tensor& x1, const Tensor& x2) {
  if (is_complex(x1.dtype()))
    return detail::elementwise<"divide_parts">(target_of(context), x1, x2);
  return divide(astype(x1, result_type(x1, x2)), x2, target_of(context));
}

/// `combine` is multiply or divide.
template <Tensor (*combine)(const Operand&, const Operand&, const Into&)>
OpBuilder& by_parts(Registry& registry, const char* name, const char* doc) {
  return binary(registry, name, doc)
      .dtypes(dtypes::complex)
      .define([](const Tensor& x1, const Tensor& x2) {
        return with_parts(x1, combine(real(x1), real(x2), {}), combine(imag(x1), real(x2), {}));
      })
      .gradient("x1", [](const Tensor& grad, Unused, const Tensor& x2) {
        return combine(grad, real(x2), {});
      });
}

void register_parts(Registry& registry) {
  by_parts<multiply>(registry, "multiply_parts", "Each part of x1 times the real part of x2.")
      .gradient("x2", [](const Tensor& grad, const Tensor& x1) { return real(grad * conj(x1)); });

  by_parts<divide>(registry, "divide_parts", "Each part of x1 over the real part of x2.")
      .gradient("x2", [](const Tensor& grad, const Tensor& x1, const Tensor& x2) {
        return -real(grad * conj(x1 / real(x2) / real(x2)));
      });
}

void register_sums_and_products(Registry& registry) {
  arithmetic(registry, "add", "x1 + x2; for bools, \"or\".")
      .define_integer_with_floating(exact_sum)
      .gradient("x1", pass_on)
      .gradient("x2", pass_on);

  arithmetic(registry, "subtract", "x1 - x2.")
      .define_integer_with_floating(exact_difference)
      .dtypes(dtypes::numeric)
      .define([](const Tensor& x1, const Tensor& x2) { return x1 + -x2; })
      .gradient("x1", pass_on)
      .gradient("x2", [](const Tensor& grad) { return -grad; });

  arithmetic(registry, "multiply", "x1 * x2; for bools, \"and\".")
      .define_complex_with_real(multiply_by_real)
      .gradient("x1",
                [](const Tensor& grad, Unused, const Tensor& x2) { return grad * conjugate(x2); })
      .gradient("x2", [](const Tensor& grad, const Tensor& x1) { return grad * conjugate(x1); });

  unary(registry, "square", "x * x.")
      .dtypes(dtypes::numeric)
      .define([](const Tensor& x) { return x * x; })
      .gradient([](const Tensor& grad, const Tensor& x) { return grad * conjugate(x + x); });
}

void register_divisions(Registry& registry) {
  arithmetic(registry, "divide", "x1 / x2.")
      .define_complex_with_real(divide_with_real)
      .promotes_to_floating()
      .gradient("x1",
                [](const Tensor& grad, Unused, const Tensor& x2) { return grad / conjugate(x2); })
      .gradient("x2", [](const Tensor& grad, const Tensor& x1, const Tensor& x2) {
        // Two divisions, since the square of x2 could overflow.
        return -(grad * conjugate(x1 / x2 / x2));
      });

  unary(registry, "reciprocal", "1 / x.", {1, 4})
      .promotes_to_floating()
      .define([](const Tensor& x) { return 1 / x; })
      .gradient([](const Tensor& grad, Unused, const Tensor& y) {
        return -(grad * conjugate(square(y)));
      });

  arithmetic(registry, "floor_divide", "x1 / x2, rounded down. An integer divided by zero gives 0.")
      .dtypes(real_dtypes)
      .gradient("x1", flat)
      .gradient("x2", flat);

  arithmetic(registry, "remainder", "What floor_divide leaves, which has the sign of x2.")
      .dtypes(real_dtypes)
      .define_integer_with_floating(exact_remainder, TENON_OP_NEEDS_ALL_DIGITS)
      .gradient("x1", pass_on)
      .gradient("x2", [](const Tensor& grad, const Tensor& x1, const Tensor& x2) {
        return -(grad * floor_divide(x1, x2));
      });
}

Tensor define_abs(const Tensor& x) {
  return is_complex(x.dtype()) ? hypot(real(x), imag(x)) : where(signbit(x), -x, x);
}

Tensor define_sign(const Tensor& x) {
  if (!is_complex(x.dtype())) {
    return where(isnan(x), x, astype(x > 0, x.dtype()) - astype(x < 0, x.dtype()));
  }
  // With the larger part scaled to 1, the magnitude neither overflows nor loses digits.
  const Tensor larger = or_one(maximum(abs(real(x)), abs(imag(x))));
  const auto scaled = [&](const Tensor& part) {
    return where(isinf(part), sign(part), part / larger);
  };
  const Tensor re = scaled(real(x));
  const Tensor im = scaled(imag(x));
  const Tensor magnitude = or_one(hypot(re, im));
  return where(x == 0, 0, with_parts(x, re / magnitude, im / magnitude));
}

/// Only a change at right angles to x turns it.
Tensor sign_gradient(const Tensor& grad, const Tensor& x, const Tensor& y) {
  if (!is_complex(x.dtype())) return flat(grad);
  return where(x == 0, 0, (grad - (y * real(grad * conj(y)))) / or_one(abs(x)));
}

void register_signs(Registry& registry) {
  unary(registry, "positive", "A copy of x.")
      .dtypes(dtypes::numeric)
      .define([](const Tensor& x) { return clone(x); })
      .gradient(pass_on);

  unary(registry, "negative", "-x.").dtypes(dtypes::numeric).gradient([](const Tensor& grad) {
    return -grad;
  });

  unary(registry, "conj", "The complex conjugate.")
      .dtypes(dtypes::numeric)
      .define([](const Tensor& x) {
        return is_complex(x.dtype()) ? with_parts(x, real(x), -imag(x)) : clone(x);
      })
      .gradient(conjugate);

  unary(registry, "abs", "The magnitude, which is real.")
      .dtypes(dtypes::numeric)
      .real_valued()
      .define(define_abs)
      .gradient([](const Tensor& grad, const Tensor& x) { return grad * sign(x); });

  unary(registry, "sign", "x / |x|, or 0 where x is 0.")
      .dtypes(dtypes::numeric)
      .define(define_sign)
      .gradient(sign_gradient);

  binary(registry, "copysign", "The magnitude of x1 with the sign of x2.", {-2, 2})
      .promotes_to_floating()
      .dtypes(dtypes::floating)
      .define([](const Tensor& x1, const Tensor& x2) {
        return where(signbit(x1) == signbit(x2), x1, -x1);
      })
      .gradient("x1", [](const Tensor& grad, const Tensor& x1, Unused,
                         const Tensor& y) { return grad * (sign(x1) * sign(y)); })
      .gradient("x2", flat);
}

/// The part of `grad` for one of two operands: none where it `loses`, and half in a `tie`.
Tensor share(const Tensor& grad, const Tensor& loses, const Tensor& tie) {
  return where(loses, 0, where(tie, grad / 2, grad));
}

Tensor if_first_is_larger(const Tensor& grad, const Tensor& x1, const Tensor& x2) {
  return share(grad, x1 < x2, x1 == x2);
}

Tensor if_first_is_smaller(const Tensor& grad, const Tensor& x1, const Tensor& x2) {
  return share(grad, x1 > x2, x1 == x2);
}

/// Magnitudes are in the order of their bits, so the next one is an integer's step away.
Tensor define_nextafter(const Tensor& x1, const Tensor& x2) {
  const Tensor start = where(x1 == 0, copysign(x1, x2), x1);
  const Tensor bits = bits_of(start);
  const Tensor next =
      reinterpret(where((x1 < x2) == signbit(start), bits - 1, bits + 1), x1.dtype());
  return where(isnan(x1), x1, where(isnan(x2) | (x1 == x2), x2, next));
}

void register_order(Registry& registry) {
  binary(registry, "maximum", "The larger of the two, or NaN if either is.")
      .dtypes(ordered_dtypes)
      .define(
          [](const Tensor& x1, const Tensor& x2) { return where((x1 > x2) | isnan(x1), x1, x2); })
      .gradient("x1", if_first_is_larger)
      .gradient("x2", if_first_is_smaller);

  binary(registry, "minimum", "The smaller of the two, or NaN if either is.")
      .dtypes(ordered_dtypes)
      .define(
          [](const Tensor& x1, const Tensor& x2) { return where((x1 < x2) | isnan(x1), x1, x2); })
      .gradient("x1", if_first_is_smaller)
      .gradient("x2", if_first_is_larger);

  constexpr double infinity = std::numeric_limits<double>::infinity();
  registry.op("clip", "minimum(maximum(x, min), max).")
      .input("x")
      .optional_input("min", -infinity)
      .optional_input("max", infinity)
      .elementwise()
      .dtypes(real_dtypes)
      .define([](const Tensor& x, const Tensor& min, const Tensor& max) {
        return minimum(maximum(x, min), max);
      })
      .gradient("x", [](const Tensor& grad, const Tensor& x, const Tensor& min,
                        const Tensor& max) { return where((x >= min) & (x <= max), grad, 0); })
      .gradient("min", [](const Tensor& grad, const Tensor& x, const Tensor& min,
                          const Tensor& max) { return where((x < min) & (min <= max), grad, 0); })
      .gradient("max", [](const Tensor& grad, const Tensor& x, const Tensor& min,
                          const Tensor& max) { return where((x > max) | (min > max), grad, 0); })
      .sample({.shapes = {{3, 5}, {5}, {3, 1}}, .ranges = {{0, 9}, {1, 4}, {5, 8}}})
      .sample({.shapes = {{3, 5}, {3, 5}}});

  unary(registry, "relu", "maximum(x, 0), whose gradient at 0 is 0.")
      .dtypes(real_dtypes)
      .define([](const Tensor& x) { return maximum(x, 0); })
      .gradient([](const Tensor& grad, Unused, const Tensor& y) { return where(y == 0, 0, grad); });

  binary(registry, "nextafter", "The number that follows x1 in the direction of x2.", {-2, 2})
      .promotes_to_floating()
      .dtypes(dtypes::floating)
      .define(define_nextafter)
      .gradient("x1", pass_on)
      .gradient("x2", flat);
}

}  // namespace

void register_arithmetic(Registry& registry) {
  register_sums_and_products(registry);
  register_divisions(registry);
  register_parts(registry);
  register_signs(registry);
  register_order(registry);
}

}  // namespace tenon::ops
