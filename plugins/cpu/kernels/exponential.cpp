// Exponentials and the functions that are made from them, as tile kernels.
#include <array>
#include <cmath>
#include <complex>

#include "kernels/kernels.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/exponential.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/halves.hpp"
#include "kernels/math/complex.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct ComplexExp {
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    return complex_exp(d, z);
  }

  static auto careful(auto z) { return std::exp(z); }
};

struct Expm1 {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    const auto limit = Set(d, Octave<D>::normal);
    return {CopySign(PreciseExponential<D>(d, Max(x, Neg(limit))).expm1(d).high, x), x < limit};
  }

  /// The real part is (e^x - 1) cos y + (cos y - 1).
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const PreciseExponential<D> e(d, z.re);
    const SinCos<D> turn(d, z.im);
    const Pair<Vec<D>> one{Set(d, 1), Zero(d)};
    const auto below_one =
        choose(turn.cos.high > Zero(d), turn.sin * turn.sin / (one + turn.cos), one + -turn.cos);
    return {{rounded(e.expm1(d) * turn.cos + -below_one), e.exp().high * turn.sin.high},
            has_normal_exponential(d, z)};
  }

  static double careful(double x) { return std::expm1(x); }

  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    const std::complex<W> power = std::exp(z);
    if (std::abs(z.real()) > 1) return power - W{1};
    const W half_chord = std::sin(z.imag() / 2);
    return {(std::expm1(z.real()) + 0) * std::cos(z.imag()) - 2 * half_chord * half_chord,
            power.imag()};
  }
};

/// Both forms start from w = e^-|x|, which cannot overflow.
struct Sigmoid : Logistic {
  using Logistic::operator();

  /// With m = 1 - w and c = cos(y / 2), the denominator is m^2 + 4wc^2, which does not cancel near
  /// the poles.
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const PreciseExponential<D> e(d, Neg(Abs(z.re)));
    const SinCos<D> half(d, z.im * Set(d, 0.5));
    const auto w = e.exp();
    const auto m = -e.expm1(d);
    const auto wc = doubled(w * half.cos);
    const auto norm = m * m + doubled(wc * half.cos);
    const auto re = wc * half.cos + choose(z.re < Zero(d), -(w * m), m);
    const auto im = wc * half.sin;
    return {{rounded(re / norm), CopySign(rounded(im / norm), im.high)},
            And(has_normal_exponential(d, z), is_moderate(d, z.im))};
  }

  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    const W x = z.real();
    const W y = std::isinf(x) && !std::isfinite(z.imag()) ? 0 : z.imag();
    const W w = std::exp(-std::abs(x));
    const W m = -std::expm1(-std::abs(x));
    const W c = std::cos(y / 2);
    const W norm = m * m + 4 * w * c * c;
    return {(x < 0 ? w * (2 * c * c - m) : m + 2 * w * c * c) / norm, w * std::sin(y) / norm};
  }
};

/// max(x, 0) + log(1 + e^-|x|). The logarithm of NaN is NaN, whatever Max makes of it.
struct Softplus {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    return Max(x, Zero(d)) + log_one_plus(d, Exp()(d, Neg(Abs(x))));
  }
};

/// max(a, b) + log(1 + e^-|a - b|). The exponential would magnify the rounding of the difference.
struct Logaddexp {
  template <class D>
  Vec<D> operator()(D d, Vec<D> a, Vec<D> b) const {
    const auto larger = IfThenElse(a > b, a, b);
    // Equal infinities have no difference.
    const auto gap =
        choose(a == b, {Zero(d), Zero(d)}, exact_sum(IfThenElse(a > b, b, a), Neg(larger)));
    return larger + log_one_plus(d, exp_of_pair(d, gap));
  }
};

TenonTileFunction streaming_for(TenonTileFunction tile) { return find_streaming<Exp, Tanh>(tile); }

void add_exponential(TenonRegistry* registry) {
  add_tiles<Vectors<Exp>, dtypes::floating>(registry, "exp");
  add_tiles<Halves<Exp>, half_dtypes>(registry, "exp");
  add_tiles<Formula<ComplexExp>, dtypes::complex>(registry, "exp");
  add_tiles<Formula<Expm1>, dtypes::inexact>(registry, "expm1");
  add_tiles<Formula<Sigmoid>, dtypes::inexact>(registry, "sigmoid");
  add_tiles<Formula<Softplus>, dtypes::floating>(registry, "softplus");
  add_tiles<Formula<Logaddexp>, dtypes::floating>(registry, "logaddexp");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_exponential(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_exponential)(registry);
  register_logarithms(registry, target);
  register_powers(registry, target);
  register_special_functions(registry, target);
}

TenonTileFunction streaming_variant(Target target, TenonTileFunction tile) {
  return TENON_FOR_TARGET(target, streaming_for)(tile);
}

}  // namespace tenon::cpu
#endif
