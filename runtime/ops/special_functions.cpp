// The records of the error functions, and of the gamma function's logarithm and its derivatives.
#include <numbers>

#include "ops/functions.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

constexpr std::int64_t highest_polygamma = 16;

Tensor erf_slope(const Tensor& x) { return 2 * std::numbers::inv_sqrtpi * exp(-(x * x)); }

double factorial(std::int64_t n) { return std::tgamma(static_cast<double>(n) + 1); }

Tensor whole_power(const Tensor& x, std::int64_t n) {
  if (n == 1) return x;
  const Tensor even = square(whole_power(x, n / 2));
  return n % 2 == 0 ? even : even * x;
}

/// The recurrence carries x past 10, where the asymptotic series has all the digits of a double.
Tensor polygamma_of_positive(const Tensor& x, std::int64_t n) {
  constexpr int steps = 10;
  constexpr std::array bernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  const Tensor far = x + steps;
  const Tensor inverse = 1 / far;
  const Tensor inverse_square = square(inverse);
  Tensor series;
  for (std::int64_t k = std::ssize(bernoulli); k >= 1; --k) {
    const double coefficient =
        bernoulli[static_cast<std::size_t>(k - 1)] * factorial((2 * k) + n - 1) / factorial(2 * k);
    series =
        series.defined() ? (series + coefficient) * inverse_square : coefficient * inverse_square;
  }
  series = series + factorial(n) / 2 * inverse;
  Tensor total = n == 0 ? series - log(far) : (series + factorial(n - 1)) * whole_power(inverse, n);
  for (int k = steps - 1; k >= 0; --k)
    total = total + factorial(n) * whole_power(1 / (x + k), n + 1);
  return n % 2 == 0 ? -total : total;
}

/// The nth derivative of pi cot(pi x), which is a polynomial in the cotangent.
Tensor cotangent_derivative(const Tensor& x, std::int64_t n) {
  constexpr double pi = std::numbers::pi;
  std::vector<double> coefficients{0, pi};
  for (std::int64_t order = 0; order < n; ++order) {
    std::vector<double> next(coefficients.size() + 1);
    for (std::size_t k = 1; k < coefficients.size(); ++k) {
      const double slope = -pi * static_cast<double>(k) * coefficients[k];
      next[k - 1] += slope;
      next[k + 1] += slope;
    }
    coefficients = std::move(next);
  }
  // Near its zeros, the cotangent keeps its digits as a tangent.
  const Tensor part = x - round(x);
  const Tensor cotangent =
      where(abs(part) > 0.25, tan(pi * (copysign(0.5, part) - part)), 1 / tan(pi * part));
  Tensor total = cotangent * coefficients.back();
  for (std::size_t k = coefficients.size() - 2; k >= 1; --k)
    total = (total + coefficients[k]) * cotangent;
  return total + coefficients.front();
}

Tensor define_polygamma(const Tensor& given, std::int64_t n) {
  if (n < 0 || n > highest_polygamma)
    fail(ErrorCode::invalid_argument, "n must be from 0 to {}, not {}", highest_polygamma, n);
  const Tensor x = widest(given);
  const Tensor is_left = x < 0;
  const Tensor right = polygamma_of_positive(where(is_left, 1 - x, x), n);
  const Tensor reflected = (n % 2 == 0 ? right : -right) - cotangent_derivative(x, n);
  const double at_pole = n % 2 == 0 ? NAN : INFINITY;
  return converted(where(is_left, where(x - round(x) == 0, at_pole, reflected), right),
                   given.dtype());
}

OpBuilder& special(Registry& registry, const char* name, const char* doc, Domain domain = {-2, 2}) {
  return unary(registry, name, doc, domain).promotes_to_floating().dtypes(dtypes::floating);
}

}  // namespace

void register_special_functions(Registry& registry) {
  special(registry, "erf", "The error function.").gradient(slope([](const Tensor& x) {
    return erf_slope(x);
  }));
  special(registry, "erfc", "1 - erf(x), with all its digits for large x.")
      .gradient(slope([](const Tensor& x) { return -erf_slope(x); }));
  special(registry, "lgamma", "The logarithm of the magnitude of the gamma function.", {0.5, 6})
      .gradient(slope([](const Tensor& x) { return polygamma(x, 0); }))
      .sample({.shapes = {{5}}, .low = -1.75, .high = -1.25});
  special(registry, "polygamma", "Derivative n + 1 of lgamma, for n from 0 (digamma) to 16.",
          {0.5, 6})
      .attribute("n", 0)
      .define(define_polygamma)
      .gradient([](const Tensor& grad, const Tensor& x, std::int64_t n) {
        return grad * polygamma(x, n + 1);
      })
      .sample({.shapes = {{5}}, .attributes = {{"n", 1}}, .low = -1.75, .high = -1.25});
}

}  // namespace tenon::ops
