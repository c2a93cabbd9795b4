// Exponentials on vectors of float or double.
//
// All write x as n ln 2 + r with |r| <= ln 2 / 2, so that e^x = 2^n e^r, and e^r - 1 is a
// polynomial. They are inlined because a library's call for each vector is slower than memory.
#if defined(TENON_KERNELS_MATH_EXP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_MATH_EXP
#undef TENON_KERNELS_MATH_EXP
#else
#define TENON_KERNELS_MATH_EXP
#endif

#include <array>
#include <limits>
#include <numbers>

#include "kernels/math/pairs.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// It interpolates (e^r - 1 - r) / r^2 at Chebyshev nodes.
template <class T>
inline constexpr auto exp_series = by_precision<T>(
    std::array{0x1p-1F, 0x1.5554dcp-3F, 0x1.55551ap-5F, 0x1.120bb6p-7F, 0x1.6d115p-10F},
    std::array{0x1.0000000000001p-1, 0x1.5555555555556p-3, 0x1.5555555553d48p-5,
               0x1.11111111109abp-7, 0x1.6c16c17896742p-10, 0x1.a01a01a7caa3bp-13,
               0x1.a019b8e3fdb17p-16, 0x1.71de0d950eaadp-19, 0x1.2891b6514ff7cp-22,
               0x1.af38e5e7b1a55p-26});

/// The n of an x.
template <class D>
struct Octave {
  using T = hn::TFromD<D>;
  using V = Vec<D>;
  using Limits = std::numeric_limits<T>;

  /// The first is short enough that its product with any n is exact.
  static constexpr T ln2_high = by_precision<T>(0x1.62e4p-1F, 0x1.62e42fefa4p-1);
  static constexpr T ln2_low = by_precision<T>(0x1.7f7d1cp-20F, -0x1.8432a1b0e2634p-43);
  /// Within this, even the last place of 2^n is a normal number.
  static constexpr T normal = by_precision<T>(69, 670);
  /// From this on, e^x is infinite and e^-x is 0.
  static constexpr T saturated = by_precision<T>(105, 746);
  /// Adding this rounds to an integer, and leaves it in the lowest bits as a biased exponent.
  static constexpr T shift = T{1.5} / Limits::epsilon() + (Limits::max_exponent - 1);

  /// 2^k, given k + shift.
  static V power_of_two(V k) {
    return BitCast(D(), hn::ShiftLeft<Limits::digits - 1>(BitCast(hn::RebindToUnsigned<D>(), k)));
  }

  Octave(D d, V x)
      : shifted(MulAdd(x, Set(d, std::numbers::log2e_v<T>), Set(d, shift))),
        n(shifted - Set(d, shift)) {}

  /// 2^n.
  [[nodiscard]] V scale() const { return power_of_two(shifted); }

  /// 2^n y for a y near 1, also where 2^n is out of range. The first product is exact.
  [[nodiscard]] V scaled(D d, V y) const {
    const V half = MulAdd(n, Set(d, 0.5), Set(d, shift));
    return y * power_of_two(half) * power_of_two(shifted - (half - Set(d, shift)));
  }

  /// n + shift, and n.
  V shifted;
  V n;
};

/// The quickest form, good to about 1 ULP.
template <class D>
struct Exponential : Octave<D> {
  using Base = Octave<D>;

  Exponential(D d, Vec<D> x) : Base(d, x) {
    const auto near = NegMulAdd(this->n, Set(d, Base::ln2_high), x);
    const auto r = NegMulAdd(this->n, Set(d, Base::ln2_low), near);
    fraction = MulAdd(polynomial<exp_series<typename Base::T>>(d, r), r * r, r);
  }

  /// e^x, for |x| < normal.
  [[nodiscard]] Vec<D> value() const { return MulAdd(fraction, this->scale(), this->scale()); }

  /// e^r - 1.
  Vec<D> fraction;
};

/// A form that rounds little but its result, for functions that go on to compute with it. They need
/// fused multiply-add, and |x| < normal.
template <class D>
class PreciseExponential : public Octave<D> {
  using Base = Octave<D>;
  using V = Vec<D>;

 public:
  /// The argument is x + low.
  PreciseExponential(D d, V x, V low = Zero(D())) : Base(d, x) {
    const Pair<V> r = ordered_sum(NegMulAdd(this->n, Set(d, Base::ln2_high), x),
                                  NegMulAdd(this->n, Set(d, Base::ln2_low), low));
    const V square = r.high * r.high;
    r_ = r.high;
    even_ = MulAdd(alternate_terms<exp_series<typename Base::T>, 0>(d, square), square, r_ * r.low);
    odd_ = MulAdd(alternate_terms<exp_series<typename Base::T>, 1>(d, square), square * r_, r.low);
  }

  /// e^r, for any x and on any target.
  [[nodiscard]] V significand(D d) const { return line(Set(d, 1), Set(d, 1), even_ + odd_).high; }

  [[nodiscard]] Pair<V> exp() const {
    return line(this->scale(), this->scale(), this->scale() * (even_ + odd_));
  }

  [[nodiscard]] Pair<V> expm1(D d) const {
    return line(this->scale() - Set(d, 1), this->scale(), this->scale() * (even_ + odd_));
  }

  /// By the addition theorems, with no division: those of n ln 2 are 2^(n-1) -+ 2^(-n-1).
  [[nodiscard]] Pair<V> sinh(D d) const { return hyperbolic(up(d) - down(d), up(d) + down(d)); }
  [[nodiscard]] Pair<V> cosh(D d) const { return hyperbolic(up(d) + down(d), up(d) - down(d)); }

 private:
  /// base + slope r + rest.
  [[nodiscard]] Pair<V> line(V base, V slope, V rest) const {
    const V sum = MulAdd(slope, r_, base);
    return ordered_sum(sum, MulAdd(slope, r_, base - sum) + rest);
  }

  [[nodiscard]] Pair<V> hyperbolic(V same, V other) const {
    return line(same, other, MulAdd(same, even_, other * odd_));
  }

  [[nodiscard]] V up(D d) const { return Base::power_of_two(Set(d, Base::shift - 1) + this->n); }
  [[nodiscard]] V down(D d) const { return Base::power_of_two(Set(d, Base::shift - 1) - this->n); }

  /// r, cosh r - 1, and sinh r - r.
  V r_;
  V even_;
  V odd_;
};

/// x, or the limit on its side of 0 if it is beyond that. NaN stays.
template <class D>
Vec<D> within(D d, hn::TFromD<D> limit, Vec<D> x) {
  return IfThenElse(Abs(x) > Set(d, limit), CopySignToAbs(Set(d, limit), x), x);
}

/// e^x for any x, also one whose low part has overflowed.
template <class D>
Vec<D> exp_of_pair(D d, Pair<Vec<D>> x) {
  const auto limit = Octave<D>::saturated;
  const PreciseExponential<D> e(d, within(d, limit, x.high),
                                IfThenElseZero(Abs(x.high) < Set(d, limit), x.low));
  return e.scaled(d, e.significand(d));
}

struct Exp {
  template <class D>
  HWY_INLINE HWY_FLATTEN Vec<D> operator()(D d, Vec<D> x) const {
    if (HWY_LIKELY(AllTrue(d, Abs(x) < Set(d, Octave<D>::normal)))) {
      return Exponential<D>(d, x).value();
    }
    // Scaling is exact for the ordinary lanes, which gives them the same bits as above.
    const Exponential<D> e(d, within(d, Octave<D>::saturated, x));
    return e.scaled(d, e.fraction + Set(d, 1));
  }
};

struct Logistic {
  template <class D>
  HWY_INLINE HWY_FLATTEN Vec<D> operator()(D d, Vec<D> x) const {
    const auto w = Exp()(d, Neg(Abs(x)));
    return IfThenElse(x < Zero(d), w, Set(d, 1)) / (w + Set(d, 1));
  }
};

/// tanh |x| is m / (m + 2) with m = e^2|x| - 1, which nowhere cancels.
struct Tanh {
  template <class D>
  HWY_INLINE HWY_FLATTEN Vec<D> operator()(D d, Vec<D> x) const {
    const auto flat = Set(d, by_precision<hn::TFromD<D>>(10.0F, 20.0));
    const auto magnitude = IfThenElse(Abs(x) > flat, flat, Abs(x));
    const Exponential<D> e(d, magnitude + magnitude);
    const auto m = MulAdd(e.fraction, e.scale(), e.scale() - Set(d, 1));
    return CopySignToAbs(m / (m + Set(d, 2)), x);
  }
};

/// e^(a b) as scale * (1 + fraction), where that is a normal number. The exponential would magnify
/// the rounding of the product, so that is reduced unrounded. It needs fused multiply-add.
template <class D>
struct ProductExponential {
  ProductExponential(D d, Vec<D> a, Vec<D> b) {
    const Octave<D> octave(d, a * b);
    const auto near = MulAdd(a, b, octave.n * Set(d, -Octave<D>::ln2_high));
    const auto r = NegMulAdd(octave.n, Set(d, Octave<D>::ln2_low), near);
    fraction = MulAdd(polynomial<exp_series<hn::TFromD<D>>>(d, r), r * r, r);
    scale = octave.scale();
  }

  Vec<D> fraction;
  Vec<D> scale;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
