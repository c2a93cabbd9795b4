// Numbers in two words, for formulas whose roundings would add up or whose terms cancel. They are
// for finite numbers only, and lose the sign of a zero.
#pragma once

#include "dialect/math.cuh"

namespace tenon::gpu {

/// The sum of its words. `high` is that sum, rounded.
struct Pair {
  TENON_DEVICE Pair(double high_word, double low_word = 0) : high(high_word), low(low_word) {}

  double high;
  double low;
};

/// What rounding a + b to `sum` has lost.
template <class T>
TENON_DEVICE T error_of_sum(T a, T b, T sum) {
  const T from_b = sum - a;
  return (a - (sum - from_b)) + (b - from_b);
}

TENON_DEVICE Pair exact_sum(double a, double b) { return {a + b, error_of_sum(a, b, a + b)}; }

TENON_DEVICE Pair operator+(Pair a, Pair b) {
  const Pair sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

TENON_DEVICE Pair operator-(Pair a, Pair b) { return a + Pair(-b.high, -b.low); }

TENON_DEVICE Pair operator*(Pair a, Pair b) {
  const double product = a.high * b.high;
  return exact_sum(product, fma(a.high, b.high, -product) + fma(a.high, b.low, a.low * b.high));
}

TENON_DEVICE Pair operator/(Pair a, Pair b) {
  const double quotient = a.high / b.high;
  return exact_sum(quotient, (a - b * quotient).high / b.high);
}

TENON_DEVICE Pair squared(Pair a) { return a * a; }

/// Of a positive number.
TENON_DEVICE Pair root_of(Pair a) {
  const double root = sqrt(a.high);
  return exact_sum(root, (fma(-root, root, a.high) + a.low) / (2 * root));
}

TENON_DEVICE double log_one_plus(Pair a) { return log1p(a.high) + a.low / (1 + a.high); }

}  // namespace tenon::gpu
