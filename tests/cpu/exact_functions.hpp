// The mathematical functions in long double, against which the kernels' errors are measured.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <string>
#include <vector>

namespace tenon::test {

using Real = long double;
using Exact = std::complex<Real>;

inline Real larger_part(Exact z) { return std::max(std::abs(z.real()), std::abs(z.imag())); }

/// A function of one input ignores `b`.
struct ExactFunction {
  std::string name;
  int arity = 1;
  Real (*real)(Real a, Real b) = nullptr;
  Exact (*complex)(Exact a, Exact b) = nullptr;
  /// Where terms can cancel: the magnitude in whose last place the error counts. By default each
  /// part of a result has its own.
  Real (*real_scale)(Real result, Real a, Real b) = nullptr;
  Real (*complex_scale)(Exact result, Exact a, Exact b) = nullptr;
  /// In ULP. The real bound is always 4.
  double complex_bound = 4;
};

namespace exact {

inline Real sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }

inline Exact sigmoid(Exact z) {
  if (std::abs(z.real()) > 2000) return z.real() > 0 ? 1 : 0;
  return std::exp(z / 2.0L) / (2.0L * std::cosh(z / 2.0L));
}

inline Exact expm1(Exact z) {
  if (std::abs(z.real()) > 1) return std::exp(z) - 1.0L;
  return 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L);
}

inline Exact log1p(Exact z) {
  return larger_part(z) < 0.25 ? 2.0L * std::atanh(z / (2.0L + z)) : std::log(1.0L + z);
}

inline Real lgamma(Real a) {
  int sign = 0;
  return ::lgammal_r(a, &sign);
}

inline Real logaddexp(Real a, Real b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

inline Real norm_scale(Exact result, Exact /*a*/, Exact /*b*/) { return larger_part(result); }

}  // namespace exact

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TENON_OF(expression) \
  [](auto a, [[maybe_unused]] auto b) -> decltype(a) { return expression; }
#define TENON_BOTH(expression) .real = TENON_OF(expression), .complex = TENON_OF(expression)
#define TENON_STANDARD(function) {.name = #function, TENON_BOTH(std::function(a))}
// NOLINTEND(bugprone-macro-parentheses)

inline std::vector<ExactFunction> exact_functions() {
  return {
      {.name = "divide",
       .arity = 2,
       TENON_BOTH(a / b),
       .complex_scale = exact::norm_scale,
       .complex_bound = 5},
      TENON_STANDARD(exp),
      {.name = "expm1",
       .real = TENON_OF(std::expm1(a)),
       .complex = TENON_OF(exact::expm1(a)),
       .complex_scale = exact::norm_scale},
      TENON_STANDARD(log),
      {.name = "log1p",
       .real = TENON_OF(std::log1p(a)),
       .complex = TENON_OF(exact::log1p(a)),
       .complex_scale = exact::norm_scale},
      {.name = "log2", TENON_BOTH(std::log(a) / std::log(2.0L))},
      {.name = "log10", TENON_BOTH(std::log(a) / std::log(10.0L))},
      {.name = "logaddexp",
       .arity = 2,
       .real = exact::logaddexp,
       .real_scale = [](Real result, Real a,
                        Real b) { return std::max(std::abs(result), result - std::max(a, b)); }},
      {.name = "pow",
       .arity = 2,
       .real = TENON_OF(std::pow(a, b)),
       .complex = TENON_OF(b == 0.0L ? 1 : std::exp(b * std::log(a))),
       .complex_scale =
           [](Exact result, Exact a, Exact b) {
             return larger_part(result) * (1 + std::abs(b * std::log(a)));
           }},
      TENON_STANDARD(sqrt),
      {.name = "rsqrt", TENON_BOTH(1.0L / std::sqrt(a))},
      {.name = "hypot", .arity = 2, .real = TENON_OF(std::hypot(a, b))},
      {.name = "sigmoid", TENON_BOTH(exact::sigmoid(a)), .complex_scale = exact::norm_scale},
      {.name = "softplus", .real = TENON_OF(exact::logaddexp(a, 0))},
      {.name = "erf", .real = TENON_OF(std::erf(a))},
      {.name = "erfc", .real = TENON_OF(std::erfc(a))},
      {.name = "lgamma", .real = TENON_OF(exact::lgamma(a))},
      TENON_STANDARD(sin),
      TENON_STANDARD(cos),
      TENON_STANDARD(tan),
      TENON_STANDARD(asin),
      TENON_STANDARD(acos),
      TENON_STANDARD(atan),
      {.name = "atan2", .arity = 2, .real = TENON_OF(std::atan2(a, b))},
      {.name = "angle", TENON_BOTH(std::arg(a))},
      TENON_STANDARD(sinh),
      TENON_STANDARD(cosh),
      TENON_STANDARD(tanh),
      TENON_STANDARD(asinh),
      TENON_STANDARD(acosh),
      TENON_STANDARD(atanh),
  };
}

#undef TENON_OF
#undef TENON_BOTH
#undef TENON_STANDARD

}  // namespace tenon::test
