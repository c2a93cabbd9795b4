// Arithmetic, as tile kernels.
#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>

#include "engine/variants.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/arithmetic.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/halves.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// a * b, rounded on its own. GCC 12.2 fuses the products of complex arithmetic in vector code,
/// even when told not to contract, and then a loop's body and its tail would differ.
template <class T>
T product(T a, T b) {
#if __has_builtin(__builtin_assoc_barrier)
  return __builtin_assoc_barrier(a * b);
#else
  return a * b;
#endif
}

struct Add {
  bool operator()(Bool a, Bool b) const { return is_true(a) || is_true(b); }
  template <class T>
  T operator()(T a, T b) const {
    return a + b;
  }
  template <class T>
  Complex<T> operator()(Complex<T> a, Complex<T> b) const {
    return {a.re + b.re, a.im + b.im};
  }
};

struct Subtract {
  template <class T>
  T operator()(T a, T b) const {
    return a - b;
  }
  template <class T>
  Complex<T> operator()(Complex<T> a, Complex<T> b) const {
    return {a.re - b.re, a.im - b.im};
  }
};

struct Multiply {
  bool operator()(Bool a, Bool b) const { return is_true(a) && is_true(b); }
  template <class T>
  T operator()(T a, T b) const {
    return a * b;
  }
  /// Promoted to int, their product could overflow.
  std::uint16_t operator()(std::uint16_t a, std::uint16_t b) const { return unsigned{a} * b; }
  template <class T>
  Complex<T> operator()(Complex<T> a, Complex<T> b) const {
    return {product(a.re, b.re) - product(a.im, b.im), product(a.re, b.im) + product(a.im, b.re)};
  }
};

struct Divide {
  template <class T>
  T operator()(T a, T b) const {
    return a / b;
  }
};

/// The textbook formula, wherever none of its products can leave the normal range.
struct ComplexDivide {
  template <class T>
  Complex<T> operator()(Complex<T> a, Complex<T> b) const {
    const T norm = b.re * b.re + b.im * b.im;
    const Complex<T> numerator = Multiply()(a, Complex<T>{b.re, -b.im});
    return {numerator.re / norm, numerator.im / norm};
  }

  template <class T>
  static bool is_ordinary(Complex<T> a, Complex<T> b) {
    // Counting, unlike &&, leaves no branch in the loop.
    const int faults = is_extreme(a.re) + is_extreme(a.im) + is_extreme(b.re) + is_extreme(b.im);
    return faults + (std::abs(b.re) + std::abs(b.im) == 0 ? 1 : 0) == 0;
  }

  template <class T>
  static Complex<T> careful(Complex<T> a, Complex<T> b) {
    return narrow<T>(widen(a) / widen(b));
  }

  /// 1 for NaN too.
  template <class T>
  static int is_extreme(T part) {
    constexpr auto bound = static_cast<T>(std::same_as<T, float> ? 0x1p60 : 0x1p500);
    const T magnitude = part == 0 ? 1 : std::abs(part);
    return (magnitude < bound ? 0 : 1) | (magnitude > 1 / bound ? 0 : 1);
  }
};

struct Negative {
  template <class T>
  T operator()(T x) const {
    return -x;
  }
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    return {-z.re, -z.im};
  }
};

struct Conjugate {
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    return {z.re, -z.im};
  }
};

PlaneFunction plane_for(TenonTileFunction tile) {
  return find_plane<Add, Subtract, Multiply, Divide>(tile);
}

void add_arithmetic(TenonRegistry* registry) {
  add_tiles<Elements<Add>, dtypes::all, Wrapping>(registry, "add");
  add_tiles<Elements<Subtract>, dtypes::numeric, Wrapping>(registry, "subtract");
  add_tiles<Elements<Multiply>, dtypes::all, Wrapping>(registry, "multiply");
  add_tiles<Elements<Divide>, dtypes::floating>(registry, "divide");
  add_tiles<Guarded<ComplexDivide>, dtypes::complex>(registry, "divide");
  add_tiles<Elements<Negative>, dtypes::numeric, Wrapping>(registry, "negative");
  add_tiles<Elements<Conjugate>, dtypes::complex>(registry, "conj");

  // Of two kernels the later goes first, so these come after float32's.
  add_tiles<Halves<Add>, half_dtypes>(registry, "add");
  add_tiles<Halves<Subtract>, half_dtypes>(registry, "subtract");
  add_tiles<Halves<Multiply>, half_dtypes>(registry, "multiply");
  add_tiles<Halves<Divide>, half_dtypes>(registry, "divide");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_arithmetic(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_arithmetic)(registry);
}

PlaneFunction plane_variant(Target target, TenonTileFunction tile) {
  return TENON_FOR_TARGET(target, plane_for)(tile);
}

}  // namespace tenon::cpu
#endif
