// Logarithms on vectors of float or double.
//
// All write x as 2^k (1 + f) with 1 + f between the square roots of 1/2 and 2. With s = f / (2 +
// f), log(1 + f) is 2 atanh s, whose series converges quickly.
#if defined(TENON_KERNELS_MATH_LOG) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_MATH_LOG
#undef TENON_KERNELS_MATH_LOG
#else
#define TENON_KERNELS_MATH_LOG
#endif

#include <array>
#include <bit>
#include <concepts>
#include <limits>
#include <numbers>

#include "kernels/math/pairs.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The minimax polynomial in s^2 for (2 atanh s - 2s) / s^3.
template <class T>
inline constexpr auto log_series =
    by_precision<T>(std::array{0x1.55557ap-1F, 0x1.995ec2p-2F, 0x1.31e404p-2F},
                    std::array{0x1.5555555555593p-1, 0x1.999999997f97p-2, 0x1.24924942369d3p-2,
                               0x1.c71c51cae5a72p-3, 0x1.74664ccf22cd8p-3, 0x1.39a03a923e1f3p-3,
                               0x1.2f15702bd5374p-3});

/// The same for (2 atanh s - 2s - 2s^3 / 3) / s^5.
template <class T>
inline constexpr auto precise_log_series =
    by_precision<T>(std::array{0x1.999ap-2F, 0x1.245272p-2F, 0x1.dfa59ep-3F},
                    std::array{0x1.9999999999b36p-2, 0x1.2492492457189p-2, 0x1.c71c722e7b23p-3,
                               0x1.745ce980b932dp-3, 0x1.3b1efe761de6cp-3, 0x1.0f7e2e400b81cp-3,
                               0x1.0e533c38651f1p-3});

/// A base of logarithms, as its logarithms of 2 and of e.
struct LogBase {
  Pair<double> of_two;
  Pair<double> of_e;
};

inline constexpr LogBase base_e{{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}, {1, 0}};
inline constexpr LogBase base_2{{1, 0}, {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56}};
inline constexpr LogBase base_10{{0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59},
                                 {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}};

/// That of a positive normal number. A caller that knows x more precisely can improve `f`.
template <class D>
struct Logarithm {
  using T = hn::TFromD<D>;
  using V = Vec<D>;
  using Limits = std::numeric_limits<T>;

  Logarithm(D d, V x) {
    const hn::RebindToUnsigned<D> du;
    const auto one = BitCast(du, Set(d, 1));
    const auto root = BitCast(du, Set(d, std::numbers::sqrt2_v<T> / 2));
    const auto exponent =
        And(BitCast(du, x) + (one - root), BitCast(du, Set(d, Limits::infinity())));
    // The last place of this number is 1, so an integer in its low bits is added to it.
    const T whole = 1 / Limits::epsilon();
    k = Or(BitCast(d, hn::ShiftRight<Limits::digits - 1>(exponent)), Set(d, whole)) -
        Set(d, whole + (Limits::max_exponent - 1));
    f = BitCast(d, BitCast(du, x) - exponent + one) - Set(d, 1);
    scale = BitCast(d, one + one - exponent);
  }

  /// The f of 1 + y, which is x but for rounding.
  [[nodiscard]] V f_of_one_plus(D d, V y) const { return MulAdd(y, scale, scale - Set(d, 1)); }

  template <const LogBase& base = base_e>
  [[nodiscard]] V value(D d) const {
    const V s = f / (f + Set(d, 2));
    // 2s is f - sf, which leaves the exact f as the largest term.
    const V rest = s * MulSub(s * s, polynomial<log_series<T>>(d, s * s), f);
    const Pair<V> two = split(d, base.of_two);
    if constexpr (base.of_e.high == 1) {
      return MulAdd(k, two.high, f + MulAdd(k, two.low, rest));
    } else {
      const Pair<V> e = split(d, base.of_e);
      const V small = MulAdd(rest, e.high, MulAdd(f, e.low, k * two.low));
      return MulAdd(k, two.high, MulAdd(f, e.high, small));
    }
  }

  /// With about 12 more bits than T has. It needs fused multiply-add.
  [[nodiscard]] Pair<V> precise(D d) const {
    const Pair<V> s = Pair<V>{f, Zero(d)} / ordered_sum(Set(d, 2), f);
    const Pair<V> square = s * s;
    const Pair<V> two_thirds = split(d, {0x1.5555555555555p-1, 0x1.5555555555555p-55});
    const V series = polynomial<precise_log_series<T>>(d, square.high);
    const V factor = MulAdd(square.high, series, two_thirds.high);
    const V factor_low = MulAdd(square.high, series, two_thirds.high - factor) + two_thirds.low;
    const Pair<V> rest = s * square * Pair<V>{factor, factor_low};
    const Pair<V> ln2 = split(d, base_e.of_two);
    const Pair<V> whole = exact_product(k, ln2.high);
    return plus({whole.high, MulAdd(k, ln2.low, whole.low)}, plus(doubled(s), rest));
  }

  V k;
  V f;
  /// 2^-k, if that is a normal number.
  V scale;

 private:
  static Pair<V> plus(Pair<V> larger, Pair<V> smaller) {
    const Pair<V> sum = ordered_sum(larger.high, smaller.high);
    return {sum.high, sum.low + (larger.low + smaller.low)};
  }
};

/// The largest x of `log_one_plus`.
template <class T>
inline constexpr T log_one_plus_limit = std::numeric_limits<T>::max() / 8;

/// log(1 + x) for x above -1. That of -0 is +0.
template <class D>
Vec<D> log_one_plus(D d, Vec<D> x) {
  Logarithm<D> log(d, x + Set(d, 1));
  log.f = log.f_of_one_plus(d, x);
  return log.value(d);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
