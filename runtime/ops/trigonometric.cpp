// The records of the circular and hyperbolic functions, and their inverses.
#include <complex>

#include "ops/functions.hpp"

namespace tenon::ops {
namespace {

constexpr Domain inside_unit{-0.7, 0.7};

/// A complex circular function and its hyperbolic twin are each other with the parts swapped, both
/// of the argument and of the result. Unlike a product with i, that keeps every special value.
Tensor by_twin(Tensor (*twin)(const Tensor&, const Into&), const Tensor& z) {
  const Tensor w = twin(with_parts(z, imag(z), real(z)), {});
  return with_parts(z, imag(w), real(w));
}

/// x + 1, with the sign of a zero imaginary part kept, which adding 1 + 0i would lose.
Tensor plus_one(const Tensor& x) { return x - -1; }

Tensor one_minus_square(const Tensor& x) { return (1 - x) * (1 + x); }

Tensor define_tan(const Tensor& x) {
  return is_complex(x.dtype()) ? by_twin(tanh, x) : sin(x) / cos(x);
}

/// `near` where |x| is small, and else e^|x| / 2, which can be finite where e^|x| is not.
Tensor or_half_exp(const Tensor& magnitude, const Tensor& near) {
  const Tensor root = exp(magnitude / 2);
  return where(magnitude < 20, near, root / 2 * root);
}

Tensor define_sinh(const Tensor& x) {
  if (is_complex(x.dtype())) return by_twin(sin, x);
  const Tensor m = expm1(abs(x));
  return copysign(or_half_exp(abs(x), (m + m / (m + 1)) / 2), x);
}

Tensor define_cosh(const Tensor& x) {
  if (is_complex(x.dtype())) return cos(with_parts(x, -imag(x), real(x)));
  const Tensor e = exp(abs(x));
  return or_half_exp(abs(x), (e + 1 / e) / 2);
}

void register_direct(Registry& registry) {
  unary(registry, "sin", "The sine.").promotes_to_floating().gradient(slope([](const Tensor& x) {
    return cos(x);
  }));

  unary(registry, "cos", "The cosine.").promotes_to_floating().gradient(slope([](const Tensor& x) {
    return -sin(x);
  }));

  unary(registry, "tan", "The tangent.", {-1, 1})
      .promotes_to_floating()
      .define(rounded_once(define_tan))
      .gradient(slope_by_result([](const Tensor& y) { return 1 + (y * y); }));

  unary(registry, "sinh", "The hyperbolic sine.")
      .promotes_to_floating()
      .define(rounded_once(define_sinh))
      .gradient(slope([](const Tensor& x) { return cosh(x); }));

  unary(registry, "cosh", "The hyperbolic cosine.")
      .promotes_to_floating()
      .define(rounded_once(define_cosh))
      .gradient(slope([](const Tensor& x) { return sinh(x); }));

  unary(registry, "tanh", "The hyperbolic tangent.")
      .promotes_to_floating()
      .gradient(slope_by_result([](const Tensor& y) { return 1 - (y * y); }));
}

Tensor define_asin(const Tensor& x) {
  return is_complex(x.dtype()) ? by_twin(asinh, x) : atan2(x, sqrt(one_minus_square(x)));
}

Tensor define_acos(const Tensor& x) {
  if (!is_complex(x.dtype())) return atan2(sqrt(one_minus_square(x)), x);
  const Tensor w = acosh(x);
  return with_parts(x, abs(imag(w)), copysign(real(w), -imag(x)));
}

/// sqrt(1 + x^2), on the side of the cuts that the sign of a zero picks, and with no square to
/// overflow. It is the derivative of asinh, inverted.
Tensor root_of_one_plus_square(const Tensor& x) {
  return is_complex(x.dtype()) ? cosh(asinh(x)) : hypot(x, 1);
}

/// The same for sqrt(1 - x^2).
Tensor root_of_one_minus_square(const Tensor& x) {
  return is_complex(x.dtype()) ? sqrt(plus_one(-x)) * sqrt(plus_one(x)) : sqrt(one_minus_square(x));
}

void register_inverse(Registry& registry) {
  unary(registry, "asin", "The inverse sine.", inside_unit)
      .promotes_to_floating()
      .define(rounded_once(define_asin))
      .gradient(inverse_slope(root_of_one_minus_square));

  unary(registry, "acos", "The inverse cosine.", inside_unit)
      .promotes_to_floating()
      .define(rounded_once(define_acos))
      .gradient(inverse_slope([](const Tensor& x) { return -root_of_one_minus_square(x); }));

  unary(registry, "atan", "The inverse tangent.", inside_unit)
      .promotes_to_floating()
      .define(
          [](const Tensor& x) { return is_complex(x.dtype()) ? by_twin(atanh, x) : atan2(x, 1); })
      .gradient(inverse_slope([](const Tensor& x) { return 1 + (x * x); }));

  unary(registry, "asinh", "The inverse hyperbolic sine.", inside_unit)
      .promotes_to_floating()
      .gradient(inverse_slope(root_of_one_plus_square));

  unary(registry, "acosh", "The inverse hyperbolic cosine.", {1.5, 4})
      .promotes_to_floating()
      .gradient(inverse_slope([](const Tensor& x) { return sqrt(x - 1) * sqrt(plus_one(x)); }));

  unary(registry, "atanh", "The inverse hyperbolic tangent.", inside_unit)
      .promotes_to_floating()
      .gradient(inverse_slope(one_minus_square));
}

/// along / (x1^2 + x2^2), with no square to overflow, and 0 at the origin.
Tensor turn(const Tensor& along, const Tensor& x1, const Tensor& x2) {
  const Tensor radius = hypot(x1, x2);
  const Tensor divisor = where(radius == 0, 1, radius);
  return along / divisor / divisor;
}

Tensor angle_gradient(const Tensor& grad, const Tensor& x) {
  if (!is_complex(x.dtype())) return flat(grad);
  return where(x == 0, 0, grad * std::complex<double>(0, 1)) / conj(where(x == 0, 1, x));
}

void register_angles(Registry& registry) {
  binary(registry, "atan2", "The angle of the point (x2, x1), from -pi to pi.")
      .keeps_numbers()
      .promotes_to_floating()
      .dtypes(dtypes::floating)
      .gradient("x1", [](const Tensor& grad, const Tensor& x1,
                         const Tensor& x2) { return grad * turn(x2, x1, x2); })
      .gradient("x2", [](const Tensor& grad, const Tensor& x1, const Tensor& x2) {
        return -(grad * turn(x1, x1, x2));
      });

  unary(registry, "angle", "The angle of a complex number, from -pi to pi, which is real.", {1, 4})
      .promotes_to_floating()
      .real_valued()
      .define([](const Tensor& x) {
        return is_complex(x.dtype()) ? atan2(imag(x), real(x)) : atan2(0, x);
      })
      .gradient(angle_gradient);
}

}  // namespace

void register_trigonometric(Registry& registry) {
  register_direct(registry);
  register_inverse(registry);
  register_angles(registry);
}

}  // namespace tenon::ops
