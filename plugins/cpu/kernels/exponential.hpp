// exp and tanh on vectors of float or double. It is compiled for each target: include it after
// vector/each_target.hpp.
//
// Both write x as n ln 2 + r with |r| <= ln 2 / 2, so that e^x = 2^n e^r, and e^r - 1 is a
// polynomial. They are inlined because a library's call for each vector is slower than memory.
#if defined(TENON_KERNELS_EXPONENTIAL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_EXPONENTIAL
#undef TENON_KERNELS_EXPONENTIAL
#else
#define TENON_KERNELS_EXPONENTIAL
#endif

#include <array>
#include <cstddef>
#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `ln2_high` is short enough that its product with any n is exact. `series` interpolates
/// (e^r - 1 - r) / r^2 at Chebyshev nodes, from the constant term up. Within `normal`, even the
/// last place of 2^n is a normal number; from `saturated` on, e^x is infinite and e^-x is 0; from
/// `flat` on, tanh is 1.
template <class T>
struct ExpConstants;

template <>
struct ExpConstants<float> {
  static constexpr float ln2_high = 0x1.62e4p-1F;
  static constexpr float ln2_low = 0x1.7f7d1cp-20F;
  static constexpr std::array series{0x1p-1F, 0x1.5554dcp-3F, 0x1.55551ap-5F, 0x1.120bb6p-7F,
                                     0x1.6d115p-10F};
  static constexpr float normal = 69;
  static constexpr float saturated = 105;
  static constexpr float flat = 10;
};

template <>
struct ExpConstants<double> {
  static constexpr double ln2_high = 0x1.62e42fefa4p-1;
  static constexpr double ln2_low = -0x1.8432a1b0e2634p-43;
  static constexpr std::array series{
      0x1.0000000000001p-1,  0x1.5555555555556p-3,  0x1.5555555553d48p-5,  0x1.11111111109abp-7,
      0x1.6c16c17896742p-10, 0x1.a01a01a7caa3bp-13, 0x1.a019b8e3fdb17p-16, 0x1.71de0d950eaadp-19,
      0x1.2891b6514ff7cp-22, 0x1.af38e5e7b1a55p-26};
  static constexpr double normal = 670;
  static constexpr double saturated = 746;
  static constexpr double flat = 20;
};

template <class D>
struct Exponential {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using Constants = ExpConstants<T>;
  using Limits = std::numeric_limits<T>;

  /// Adding this rounds to an integer, and leaves it in the lowest bits as a biased exponent.
  static constexpr T shift = T{1.5} / Limits::epsilon() + (Limits::max_exponent - 1);

  static HWY_INLINE V all(T value) { return hn::Set(D(), value); }

  /// 2^n, given n + shift.
  static HWY_INLINE V power_of_two(V shifted) {
    return BitCast(D(),
                   hn::ShiftLeft<Limits::digits - 1>(BitCast(hn::RebindToUnsigned<D>(), shifted)));
  }

  /// Every other term of the series from `first` on, by Horner's rule.
  template <std::size_t first>
  static HWY_INLINE V terms(V square) {
    const V term = all(Constants::series[first]);
    if constexpr (first + 2 < Constants::series.size()) {
      return MulAdd(terms<first + 2>(square), square, term);
    } else {
      return term;
    }
  }

  explicit HWY_INLINE Exponential(V x)
      : shifted(MulAdd(x, all(std::numbers::log2e_v<T>), all(shift))), n(shifted - all(shift)) {
    const V r = NegMulAdd(n, all(Constants::ln2_low), NegMulAdd(n, all(Constants::ln2_high), x));
    const V square = r * r;
    fraction = MulAdd(MulAdd(terms<1>(square), r, terms<0>(square)), square, r);
  }

  /// 2^k e^r, given k + shift.
  [[nodiscard]] HWY_INLINE V scaled(V by) const {
    return MulAdd(fraction, power_of_two(by), power_of_two(by));
  }

  /// n + shift, n, and e^r - 1.
  V shifted;
  V n;
  V fraction;
};

struct Exp {
  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D d, hn::Vec<D> x) const {
    using E = Exponential<D>;
    if (HWY_LIKELY(AllTrue(d, Abs(x) < E::all(E::Constants::normal)))) {
      const E e(x);
      return e.scaled(e.shifted);
    }
    // 2^n may be out of range, so it is applied in halves. The second product is exact for the
    // ordinary lanes, which gives them the same bits as above.
    const auto limit = E::all(E::Constants::saturated);
    const E e(IfThenElse(Abs(x) > limit, CopySign(limit, x), x));
    const auto half = MulAdd(e.n, E::all(0.5), E::all(E::shift));
    const auto rest = e.shifted - (half - E::all(E::shift));
    return e.scaled(half) * E::power_of_two(rest);
  }
};

/// tanh |x| is m / (m + 2) with m = e^2|x| - 1, which nowhere cancels.
struct Tanh {
  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D /*d*/, hn::Vec<D> x) const {
    using E = Exponential<D>;
    const auto limit = E::all(E::Constants::flat);
    const auto magnitude = IfThenElse(Abs(x) > limit, limit, Abs(x));
    const E e(magnitude + magnitude);
    const auto scale = E::power_of_two(e.shifted);
    const auto m = MulAdd(e.fraction, scale, scale - E::all(1));
    return CopySignToAbs(m / (m + E::all(2)), x);
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
