// Looks for the inputs at which a mathematical function is least accurate.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <tenon/tenon.hpp>
#include <vector>

#include "cpu/exact_functions.hpp"

namespace tenon::test {

/// Seeded inputs for a dtype whose parts are Part, from everywhere that a formula can go wrong.
template <class Part>
class HardInputs {
  using Limits = std::numeric_limits<Part>;

 public:
  Real real() {
    switch (below(7)) {
      case 0:
      case 1: return scaled(Limits::min_exponent - Limits::digits, Limits::max_exponent);
      // As far as exp is neither 0 nor infinite.
      case 2: return unit() * (Limits::max_exponent + Limits::digits) * 0.7L;
      case 3: return std::copysign(1.0L, unit()) + scaled(-Limits::digits, 0);
      case 4: return std::round(scaled(0, 40)) * std::numbers::pi_v<Real> / 2;
      default: return scaled(-4, 5);
    }
  }

  Exact complex() {
    switch (below(8)) {
      case 0: return std::polar(1 + scaled(-Limits::digits - 20, 0), scaled(-20, 4));
      case 1: return real() * Exact(unit(), unit());
      case 2: return {scaled(-4, 3), scaled(-4, 3)};
      default: return {real(), real()};
    }
  }

  /// A second input: unrelated, like `a`, a simple number, or an exponent that keeps a power of `a`
  /// in range.
  Exact beside(Exact a, bool is_complex) {
    const Exact other = is_complex ? complex() : real();
    switch (below(5)) {
      case 0: return other;
      case 1: return a * scaled(-1, 3);
      case 2: return a + scaled(-4, 7);
      case 3: return std::round(scaled(3, 5)) / 2;
      default: return other / std::log(std::abs(a));
    }
  }

  /// From a few last places away to a few percent.
  Exact near(Exact z) {
    const auto factor = [&] { return 1 + scaled(2 - Limits::digits, -4); };
    return {z.real() * factor(), z.imag() * factor()};
  }

 private:
  int below(int bound) { return static_cast<int>(generator_() % bound); }
  Real unit() { return std::ldexp(static_cast<Real>(generator_()), -63) - 1; }
  /// Below a power of two, with all exponents between the bounds equally likely.
  Real scaled(int lowest, int highest) {
    const Real fraction = unit();
    return std::ldexp(fraction, lowest + below(highest - lowest + 1));
  }

  std::mt19937_64 generator_{7};
};

/// The distance in units of Part's last place at `scale`. Infinity is the number after the largest.
template <class Part>
double ulps(Real actual, Real exact, Real scale) {
  using Limits = std::numeric_limits<Part>;
  if (std::isnan(actual) || std::isnan(exact)) {
    return std::isnan(actual) && std::isnan(exact) ? 0 : INFINITY;
  }
  const Real beyond = std::ldexp(1.0L, Limits::max_exponent);
  const Real distance = std::clamp(actual, -beyond, beyond) - std::clamp(exact, -beyond, beyond);
  const int exponent = std::clamp(std::ilogb(scale), Limits::min_exponent - 1, 20'000);
  return static_cast<double>(std::ldexp(std::abs(distance), Limits::digits - 1 - exponent));
}

struct Finding {
  Exact a;
  Exact b;
  double ulps = 0;
};

template <class T>
class ErrorSearch {
  using Part = real_of<T>;
  static constexpr bool is_complex = !std::floating_point<T>;

 public:
  ErrorSearch(const Runtime& runtime, const ExactFunction& function)
      : runtime_(runtime), function_(function) {}

  /// Draws half of `count` inputs, then the rest in rounds around the worst so far.
  Finding worst(std::size_t count) {
    constexpr std::size_t kept = 50;
    constexpr std::size_t rounds = 5;
    std::vector<Finding> findings(count / 2);
    for (Finding& finding : findings) {
      finding.a = is_complex ? inputs_.complex() : inputs_.real();
      if (function_.arity == 2) finding.b = inputs_.beside(finding.a, is_complex);
    }
    for (std::size_t round = 0;; ++round) {
      measure(findings);
      std::ranges::partial_sort(findings, findings.begin() + kept, std::greater(), &Finding::ulps);
      if (round == rounds) return findings.front();
      findings.resize(kept + (count / 2 / rounds));
      for (std::size_t i = kept; i < findings.size(); ++i) {
        const Finding& origin = findings[i % kept];
        findings[i] = {inputs_.near(origin.a), i % 3 == 0 ? origin.b : inputs_.near(origin.b)};
      }
    }
  }

 private:
  /// Rounds one input of each finding to a finite T.
  Tensor tensor_of(std::vector<Finding>& findings, Exact Finding::* input) const {
    const auto rounded = [](Real x) {
      const Real largest = std::numeric_limits<Part>::max();
      return static_cast<Part>(std::isnan(x) ? 1 : std::clamp(x, -largest, largest));
    };
    std::vector<T> values;
    values.reserve(findings.size());
    for (Finding& finding : findings) {
      if constexpr (is_complex) {
        values.emplace_back(rounded((finding.*input).real()), rounded((finding.*input).imag()));
      } else {
        values.push_back(rounded((finding.*input).real()));
      }
      finding.*input = Exact(values.back());
    }
    return runtime_.asarray(values);
  }

  void measure(std::vector<Finding>& findings) const {
    std::vector<Tensor> inputs{tensor_of(findings, &Finding::a)};
    if (function_.arity == 2) inputs.push_back(tensor_of(findings, &Finding::b));
    const auto results = runtime_.call(function_.name, inputs).front().template to_vector<T>();
    for (std::size_t i = 0; i < findings.size(); ++i) {
      findings[i].ulps = error(results[i], findings[i].a, findings[i].b);
    }
  }

  [[nodiscard]] double error(Part actual, Exact a, Exact b) const {
    const Real exact = function_.real(a.real(), b.real());
    const auto scale = function_.real_scale;
    return ulps<Part>(actual, exact, scale ? scale(exact, a.real(), b.real()) : exact);
  }

  [[nodiscard]] double error(std::complex<Part> actual, Exact a, Exact b) const {
    const Exact exact = function_.complex(a, b);
    // Poles are special values, and what overflows long double has no reference.
    if (!std::isfinite(exact.real()) || !std::isfinite(exact.imag())) return 0;
    const auto scale = function_.complex_scale;
    const Real common = scale ? scale(exact, a, b) : 0;
    return std::max(ulps<Part>(actual.real(), exact.real(), scale ? common : exact.real()),
                    ulps<Part>(actual.imag(), exact.imag(), scale ? common : exact.imag()));
  }

  const Runtime& runtime_;
  const ExactFunction& function_;
  HardInputs<Part> inputs_;
};

}  // namespace tenon::test
