// From angles to points on the unit circle and back, on vectors of float or double.
#if defined(TENON_KERNELS_MATH_CIRCLE) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_MATH_CIRCLE
#undef TENON_KERNELS_MATH_CIRCLE
#else
#define TENON_KERNELS_MATH_CIRCLE
#endif

#include <array>
#include <limits>
#include <numbers>

#include "kernels/math/pairs.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The minimax polynomial in r^2 for (sin r - r) / r^3, up to a little beyond pi / 4.
template <class T>
inline constexpr auto sin_series = by_precision<T>(
    std::array{-0x1.555544p-3F, 0x1.1106a6p-7F, -0x1.990afep-13F},
    std::array{-0x1.5555555555549p-3, 0x1.111111110f8a4p-7, -0x1.a01a019c15b1fp-13,
               0x1.71de357aa8a73p-19, -0x1.ae5e6835288c4p-26, 0x1.5d9381fee2664p-33});

/// The same for (cos r - 1 + r^2 / 2) / r^4.
template <class T>
inline constexpr auto cos_series = by_precision<T>(
    std::array{0x1.55554ap-5F, -0x1.6c0bfep-10F, 0x1.99d38p-16F},
    std::array{0x1.555555555554cp-5, -0x1.6c16c16c1521dp-10, 0x1.a01a019cbf0c8p-16,
               -0x1.27e4f81263b38p-22, 0x1.1ee9f10ec2868p-29, -0x1.8fb108baacee9p-37});

/// The same for (atan t - t) / t^3, up to 1 / 2.
template <class T>
inline constexpr auto atan_series = by_precision<T>(
    std::array{-0x1.555514p-2F, 0x1.997ba6p-3F, -0x1.225174p-3F, 0x1.a0474ap-4F, -0x1.a4d8bap-5F},
    std::array{-0x1.5555555555518p-2, 0x1.99999999914dcp-3, -0x1.249249216ff63p-3,
               0x1.c71c709691ebep-4, -0x1.745cf54f298b1p-4, 0x1.3b11455014ac4p-4,
               -0x1.10f367bdfc1e6p-4, 0x1.dfed183418c7bp-5, -0x1.a3a7acc5bd3b6p-5,
               0x1.571e85ff98b8cp-5, -0x1.c1fc93e5dba81p-6, 0x1.4c2b0719f1996p-7});

/// pi / 2 as a sum.
template <class T>
inline constexpr auto right_angle = by_precision<T>(
    std::array{0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F},
    std::array{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110});

/// The sine and cosine of x, from |x| = n pi / 2 + r. It needs fused multiply-add.
template <class D>
struct SinCos {
  using T = hn::TFromD<D>;
  using V = Vec<D>;
  using Limits = std::numeric_limits<T>;

  /// Where three terms of pi / 2 leave r precise, however close x is to a multiple.
  static hn::Mask<D> takes(D d, V x) { return Abs(x) < Set(d, by_precision<T>(0x1p19F, 0x1p36)); }

  SinCos(D d, V x) {
    // Adding this rounds to an integer, and leaves it in the lowest bits.
    const V shift = Set(d, T{1.5} / Limits::epsilon());
    const V shifted = MulAdd(Abs(x), Set(d, 2 * std::numbers::inv_pi_v<T>), shift);
    const V n = shifted - shift;
    const Pair<V> second = exact_product(n, Set(d, -right_angle<T>[1]));
    const auto [r, error] =
        ordered_sum(NegMulAdd(n, Set(d, right_angle<T>[0]), Abs(x)), second.high);
    const V r_low = error + NegMulAdd(n, Set(d, right_angle<T>[2]), second.low);

    const V square = r * r;
    const V half = r * Set(d, 0.5);
    const V parabola = NegMulAdd(half, r, Set(d, 1));
    const V parabola_low = NegMulAdd(r, r_low, NegMulAdd(half, r, Set(d, 1) - parabola));
    const Pair<V> of_sin =
        ordered_sum(r, MulAdd(r * square, polynomial<sin_series<T>>(d, square), r_low * parabola));
    const Pair<V> of_cos = ordered_sum(
        parabola, MulAdd(square * square, polynomial<cos_series<T>>(d, square), parabola_low));

    const hn::RebindToUnsigned<D> du;
    const auto quadrant = BitCast(du, shifted);
    const auto is_odd = RebindMask(d, TestBit(quadrant, Set(du, 1)));
    const V first_bit = BitCast(d, hn::ShiftLeft<8 * sizeof(T) - 1>(quadrant));
    const V second_bit = BitCast(d, hn::ShiftLeft<8 * sizeof(T) - 2>(quadrant));
    sin = with_sign(choose(is_odd, of_cos, of_sin), Xor(second_bit, x));
    cos = with_sign(choose(is_odd, of_sin, of_cos), Xor(second_bit, first_bit));
  }

  Pair<V> sin;
  Pair<V> cos;

 private:
  static Pair<V> with_sign(Pair<V> x, V sign) {
    return {flip_sign(x.high, sign), flip_sign(x.low, sign)};
  }
};

/// atan2(y, x), if the smaller magnitude is under a quarter of the largest number. It is a multiple
/// of pi / 4 plus the arctangent of a quotient of at most 1 / 2, whose numerator is exact.
template <class D>
Vec<D> angle_of(D d, Vec<D> y, Vec<D> x) {
  using T = hn::TFromD<D>;
  const auto is_steep = Abs(y) > Abs(x);
  const auto lesser = IfThenElse(is_steep, Abs(x), Abs(y));
  const auto greater = IfThenElse(is_steep, Abs(y), Abs(x));
  const auto is_diagonal = lesser + lesser > greater;
  const auto sum = greater + IfThenElseZero(is_diagonal, lesser);
  const auto sign = Xor(IfThenElseZero(is_steep, SignBit(d)), x);
  const auto t = flip_sign(lesser - IfThenElseZero(is_diagonal, greater), sign) /
                 IfThenElse(sum == Zero(d), Set(d, 1), sum);
  const auto eighths = Set(d, 2) - IfThenZeroElse(is_steep, CopySignToAbs(Set(d, 2), x)) +
                       IfThenElseZero(is_diagonal, CopySignToAbs(Set(d, 1), sign));
  const auto rest = MulAdd(t * (t * t), polynomial<atan_series<T>>(d, t * t),
                           eighths * Set(d, right_angle<T>[1] / 2));
  return CopySign(MulAdd(eighths, Set(d, right_angle<T>[0] / 2), t + rest), y);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
