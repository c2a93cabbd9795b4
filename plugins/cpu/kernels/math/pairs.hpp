// What the mathematical functions are made of: numbers of twice the precision, and polynomials.
// Like every header in this folder, it is compiled for each target: include it after
// vector/each_target.hpp.
#if defined(TENON_KERNELS_MATH_PAIRS) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_MATH_PAIRS
#undef TENON_KERNELS_MATH_PAIRS
#else
#define TENON_KERNELS_MATH_PAIRS
#endif

#include <concepts>
#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using hn::Vec;

/// A number as the sum of two, of which `low` is about as small as the last place of `high`. Those
/// that a function returns have the rounded sum as `high`, and an unused `low` costs nothing.
template <class V>
struct Pair {
  V high;
  V low;
};

/// A constant in the precision of D's lanes.
template <class D>
Pair<Vec<D>> split(D d, Pair<double> constant) {
  using T = hn::TFromD<D>;
  const auto high = static_cast<T>(constant.high);
  return {Set(d, high), Set(d, static_cast<T>(constant.high - high + constant.low))};
}

/// a + b exactly, if a is 0 or a multiple of b's last place, as it is when it is the larger.
template <class V>
Pair<V> ordered_sum(V a, V b) {
  const V sum = a + b;
  return {sum, (a - sum) + b};
}

template <class V>
Pair<V> exact_sum(V a, V b) {
  const V sum = a + b;
  const V part_of_b = sum - a;
  return {sum, (a - (sum - part_of_b)) + (b - part_of_b)};
}

/// It needs fused multiply-add, as do the product and quotient of pairs.
template <class V>
Pair<V> exact_product(V a, V b) {
  const V product = a * b;
  return {product, MulSub(a, b, product)};
}

template <class V>
Pair<V> operator-(Pair<V> a) {
  return {Neg(a.high), Neg(a.low)};
}

template <class V>
Pair<V> operator+(Pair<V> a, Pair<V> b) {
  const Pair<V> sum = exact_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

template <class V>
Pair<V> operator*(Pair<V> a, Pair<V> b) {
  const Pair<V> product = exact_product(a.high, b.high);
  return {product.high, MulAdd(a.high, b.low, MulAdd(a.low, b.high, product.low))};
}

template <class V>
Pair<V> operator/(Pair<V> a, Pair<V> b) {
  const V inverse = Set(hn::DFromV<V>(), 1) / b.high;
  const V quotient = a.high * inverse;
  const V rest = NegMulAdd(quotient, b.low, NegMulAdd(quotient, b.high, a.high) + a.low);
  return {quotient, rest * inverse};
}

/// The square root of a positive number.
template <class V>
Pair<V> root_of(Pair<V> a) {
  const V root = Sqrt(a.high);
  return {root, (NegMulAdd(root, root, a.high) + a.low) / (root + root)};
}

template <class V>
V rounded(Pair<V> a) {
  return a.high + a.low;
}

template <class V>
Pair<V> doubled(Pair<V> a) {
  return {a.high + a.high, a.low + a.low};
}

template <class Mask, class V>
Pair<V> choose(Mask mask, Pair<V> yes, Pair<V> no) {
  return {IfThenElse(mask, yes.high, no.high), IfThenElse(mask, yes.low, no.low)};
}

/// x, negated where `sign` has its sign bit.
template <class V>
V flip_sign(V x, V sign) {
  return Xor(x, And(sign, SignBit(hn::DFromV<V>())));
}

/// Of two constants, that for T.
template <class T, class ForFloat, class ForDouble>
constexpr auto by_precision(ForFloat for_float, ForDouble for_double) {
  if constexpr (std::same_as<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

/// Below this, a square is in range.
template <class T>
inline constexpr T root_limit = by_precision<T>(0x1p63F, 0x1p511);

/// Every other term of a series from `first` on, by Horner's rule.
template <const auto& series, std::size_t first, class D>
Vec<D> alternate_terms(D d, Vec<D> square) {
  if constexpr (first + 2 < series.size()) {
    return MulAdd(alternate_terms<series, first + 2>(d, square), square, Set(d, series[first]));
  } else {
    return Set(d, series[first]);
  }
}

/// A series lists its coefficients from the constant term up. Its even and odd terms are summed
/// apart, so that the processor can work on both at once.
template <const auto& series, class D>
Vec<D> polynomial(D d, Vec<D> x) {
  const auto square = x * x;
  return MulAdd(alternate_terms<series, 1>(d, square), x, alternate_terms<series, 0>(d, square));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
