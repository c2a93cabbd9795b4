// Powers and roots, as tile kernels.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "kernels/kernels.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/powers.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/math/complex.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Root {
  template <class D>
  Vec<D> operator()(D /*d*/, Vec<D> x) const {
    return Sqrt(x);
  }

  /// The larger part is the root of (|z| + |x|) / 2, and the product of both is y / 2.
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const auto larger = Sqrt((magnitude(z) + Abs(z.re)) * Set(d, 0.5));
    const auto smaller = Abs(z.im) / (larger + larger);
    const auto is_left = z.re < Zero(d);
    return {{IfThenElse(is_left, smaller, larger),
             CopySign(IfThenElse(is_left, larger, smaller), z.im)},
            is_moderate_nonzero(d, z)};
  }

  static auto careful(auto z) { return std::sqrt(z); }

  template <class V>
  static V magnitude(Complex<V> z) {
    return Sqrt(MulAdd(z.re, z.re, z.im * z.im));
  }
};

struct InverseRoot {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    return Set(d, 1) / Sqrt(x);
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const auto [root, holds] = Root()(d, z);
    return {{root.re / Root::magnitude(z), Neg(root.im) / Root::magnitude(z)}, holds};
  }

  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    const W magnitude = std::abs(z);
    if (magnitude == 0 || std::isinf(magnitude)) return {1 / magnitude, std::copysign(W{0}, -z.imag())};
    return std::conj(std::sqrt(z)) / magnitude;
  }
};

struct Hypot {
  template <class D>
  Guess<D> operator()(D d, Vec<D> a, Vec<D> b) const {
    using Limits = std::numeric_limits<hn::TFromD<D>>;
    const auto norm = MulAdd(a, a, b * b);
    const auto is_precise = Or(norm > Set(d, 4 * Limits::min()), Or(a, b) == Zero(d));
    return {Sqrt(norm), And(is_precise, norm <= Set(d, Limits::max()))};
  }

  static double careful(double a, double b) { return std::hypot(a, b); }
};

/// What `Power` needs of real numbers.
template <class D>
struct RealPowers {
  using V = Vec<D>;
  using Limits = std::numeric_limits<hn::TFromD<D>>;

  static hn::Mask<D> equals(D d, V y, double number) { return y == Set(d, number); }
  static V choose(hn::Mask<D> mask, V yes, V no) { return IfThenElse(mask, yes, no); }
  static hn::Mask<D> takes(D d, V /*x*/) { return Zero(d) == Zero(d); }
  static V times(V a, V b) { return a * b; }
  static V inverse(D d, V x) { return Set(d, 1) / x; }
  static V inverse_root(D d, V x) { return inverse(d, root(d, x)); }

  /// Unlike their square roots, these powers of -0 and -infinity are positive.
  static V root(D d, V x) {
    return Abs(IfThenElse(x == Set(d, -Limits::infinity()), x, Sqrt(x)));
  }

  /// e^(y log |x|), whose exponent needs more precision than the result.
  static Guess<D> general(D d, V x, V y) {
    const V magnitude = Abs(x);
    const auto is_zero = x == Zero(d);
    Pair<V> log = Logarithm<D>(d, magnitude).precise(d);
    log.high = IfThenElse(is_zero, Set(d, -Limits::infinity()), log.high);
    const Pair<V> exponent = log * Pair<V>{y, Zero(d)};
    const V power = exp_of_pair(d, exponent);

    const V half = y * Set(d, 0.5);
    const auto is_whole = Round(y) == y;
    const V sign = IfThenElseZero(AndNot(Round(half) == half, is_whole), x);
    const auto is_normal = And(magnitude >= Set(d, Limits::min()), magnitude <= Set(d, Limits::max()));
    return {CopySignToAbs(power, sign),
            AndNot(IsNaN(power), And(Or(is_normal, is_zero), Or(is_whole, x >= Zero(d))))};
  }
};

/// The same for complex numbers.
template <class D>
struct ComplexPowers {
  using Z = Parts<D>;

  static hn::Mask<D> equals(D d, Z w, double number) {
    return And(w.re == Set(d, number), w.im == Zero(d));
  }
  static Z choose(hn::Mask<D> mask, Z yes, Z no) {
    return {IfThenElse(mask, yes.re, no.re), IfThenElse(mask, yes.im, no.im)};
  }
  static hn::Mask<D> takes(D d, Z z) { return is_moderate_nonzero(d, z); }
  static Z times(Z a, Z b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  static Z inverse(D /*d*/, Z z) {
    const auto norm = MulAdd(z.re, z.re, z.im * z.im);
    return {z.re / norm, Neg(z.im) / norm};
  }
  static Z inverse_root(D d, Z z) { return InverseRoot()(d, z).value; }
  static Z root(D d, Z z) { return Root()(d, z).value; }

  static ComplexGuess<D> general(D d, Z z, Z w) {
    const auto log = complex_log<base_e>(d, z);
    const auto power = complex_exp(d, times(w, log.value));
    const auto is_product = And(And(w.im == Zero(d), Round(w.re) == w.re), Abs(w.re) <= Set(d, most_factors));
    return {power.value, AndNot(is_product, And(log.holds, power.holds))};
  }

  /// Up to this exponent, a whole power is a product, and so exact for small whole parts.
  static constexpr int most_factors = 64;
};

/// The commonest exponents have formulas of their own. Each element gets that of its own exponent,
/// so a number as the exponent gives the same bits as a tensor of them.
struct Power {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x, Vec<D> y) const {
    return by_exponent<RealPowers<D>, 0>(d, x, y);
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z, Parts<D> w) const {
    return by_exponent<ComplexPowers<D>, 0>(d, z, w);
  }

  static double careful(double x, double y) { return std::pow(x, y); }

  template <class W>
  static std::complex<W> careful(std::complex<W> z, std::complex<W> w) {
    if (z == W{0} && w.real() > 0) return 0;
    const W n = std::abs(w.real());
    if (w.imag() == 0 && n == std::trunc(n) && n <= ComplexPowers<hn::ScalableTag<double>>::most_factors) {
      std::complex<W> product = 1;
      std::complex<W> factor = w.real() < 0 ? std::conj(z) / std::norm(z) : z;
      for (auto bits = static_cast<unsigned>(n); bits != 0; bits /= 2, factor *= factor) {
        if (bits % 2 != 0) product *= factor;
      }
      if (std::isfinite(product.real() + product.imag())) return product;
    }
    return std::exp(w * std::log(z));
  }

 private:
  static constexpr std::array common{2.0, 0.5, 3.0, -1.0, -0.5, -2.0, 1.0};

  template <class Powers, std::size_t i, class D, class X>
  static X common_power(D d, X x) {
    if constexpr (common[i] == 2) return Powers::times(x, x);
    if constexpr (common[i] == 0.5) return Powers::root(d, x);
    if constexpr (common[i] == 3) return Powers::times(Powers::times(x, x), x);
    if constexpr (common[i] == -1) return Powers::inverse(d, x);
    if constexpr (common[i] == -0.5) return Powers::inverse_root(d, x);
    if constexpr (common[i] == -2) return Powers::times(Powers::inverse(d, x), Powers::inverse(d, x));
    return x;
  }

  /// Tries the common exponents from the i-th on.
  template <class Powers, std::size_t i, class D, class X>
  static Guess<D, X> by_exponent(D d, X x, X y) {
    if constexpr (i == common.size()) {
      return Powers::general(d, x, y);
    } else {
      const auto matches = Powers::equals(d, y, common[i]);
      if (AllTrue(d, matches)) return {common_power<Powers, i>(d, x), Powers::takes(d, x)};
      const Guess<D, X> others = by_exponent<Powers, i + 1>(d, x, y);
      if (HWY_LIKELY(AllFalse(d, matches))) return others;
      return {Powers::choose(matches, common_power<Powers, i>(d, x), others.value),
              Or(And(matches, Powers::takes(d, x)), AndNot(matches, others.holds))};
    }
  }
};

/// Squares and multiplies a block at a time, from the highest bit of any of its exponents down. A
/// negative power is truncated: it is 0 unless the base is 1 or -1.
struct IntegerPower {
  using Function = IntegerPower;
  template <class... Inputs>
  static constexpr bool takes = sizeof...(Inputs) == 2;
  static constexpr TenonDTypeSet served = dtypes::integer.bits();

  template <class T>
  static void run(IntegerPower /*op*/, void* output, std::size_t count, const T* bases,
                  const T* exponents) {
    constexpr std::size_t block = 4096 / sizeof(T);
    for (std::size_t i = 0; i < count; i += block) {
      const std::size_t some = std::min(block, count - i);
      std::array<std::make_unsigned_t<T>, block> partial;
      raise(static_cast<std::make_unsigned_t<T>*>(output) + i, partial.data(), some, bases + i, exponents + i);
    }
  }

 private:
  /// Only the last pass writes the results, which may lie on an input.
  template <class U, class T>
  static void raise(U* results, U* partial, std::size_t count, const T* bases, const T* exponents) {
    // Promoted to int, a product could overflow.
    using Product = std::common_type_t<U, unsigned>;
    U any = 0;
    U every = std::numeric_limits<U>::max();
#pragma omp simd reduction(| : any) reduction(& : every)
    for (std::size_t i = 0; i < count; ++i) {
      any |= static_cast<U>(exponents[i]);
      every &= static_cast<U>(exponents[i]);
    }
    if (any == 2 && every == 2) {
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) results[i] = static_cast<Product>(bases[i]) * static_cast<U>(bases[i]);
      return;
    }
    std::fill_n(partial, count, 1);
    for (U bit = std::bit_floor<U>(any | 1U); bit != 0; bit /= 2) {
      U* next = bit == 1 ? results : partial;
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) {
        const auto base = static_cast<U>(bases[i]);
        const bool vanishes = std::cmp_less(exponents[i], 0) && static_cast<U>(base + 1U) > 2;
        const U factor = (static_cast<U>(exponents[i]) & bit) != 0 ? base : U{1};
        next[i] = vanishes ? 0 : static_cast<U>(Product{partial[i]} * partial[i] * factor);
      }
    }
  }
};

void add_powers(TenonRegistry* registry) {
  add_tiles<Formula<Root>, dtypes::inexact>(registry, "sqrt");
  add_tiles<Formula<InverseRoot>, dtypes::inexact>(registry, "rsqrt");
  add_tiles<Formula<Hypot>, dtypes::floating>(registry, "hypot");
  add_tiles<Formula<Power>, dtypes::inexact>(registry, "pow");
  add_tiles<IntegerPower, dtypes::integer>(registry, "pow");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_powers(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_powers)(registry);
}

}  // namespace tenon::cpu
#endif
