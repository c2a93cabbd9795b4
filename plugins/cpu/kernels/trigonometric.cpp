// The circular and hyperbolic functions, as tile kernels.
#include <cmath>
#include <complex>

#include "kernels/kernels.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/trigonometric.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/halves.hpp"
#include "kernels/math/complex.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Sin {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    return {SinCos<D>(d, x).sin.high, SinCos<D>::takes(d, x)};
  }

  static double careful(double x) { return std::sin(x); }
};

struct Tan {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    const SinCos<D> turn(d, x);
    return {turn.sin.high / turn.cos.high, SinCos<D>::takes(d, x)};
  }

  static double careful(double x) { return std::tan(x); }
};

/// It works on |x|, so that it is exactly odd and keeps the sign of a zero.
template <class D>
struct SinhCosh {
  SinhCosh(D d, Vec<D> x) {
    const PreciseExponential<D> e(d, Abs(x));
    sinh = CopySign(e.sinh(d).high, x);
    cosh = e.cosh(d).high;
  }

  Vec<D> sinh;
  Vec<D> cosh;
};

struct Sinh {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    return {SinhCosh<D>(d, x).sinh, Abs(x) < Set(d, Octave<D>::normal)};
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const SinhCosh<D> x(d, z.re);
    const SinCos<D> y(d, z.im);
    return {{x.sinh * y.cos.high, x.cosh * y.sin.high}, has_normal_exponential(d, z)};
  }

  static auto careful(auto x) { return std::sinh(x); }
};

struct Cosh {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    return {SinhCosh<D>(d, x).cosh, Abs(x) < Set(d, Octave<D>::normal)};
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const SinhCosh<D> x(d, z.re);
    const SinCos<D> y(d, z.im);
    return {{x.cosh * y.cos.high, x.sinh * y.sin.high}, has_normal_exponential(d, z)};
  }

  static auto careful(auto x) { return std::cosh(x); }
};

struct Cos {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    return {SinCos<D>(d, x).cos.high, SinCos<D>::takes(d, x)};
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    return Cosh()(d, Parts<D>{Neg(z.im), z.re});
  }

  static auto careful(auto x) { return std::cos(x); }
};

/// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
struct ComplexTanh {
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const PreciseExponential<D> x(d, Abs(z.re));
    const SinCos<D> y(d, z.im);
    const auto norm = x.sinh(d) * x.sinh(d) + y.cos * y.cos;
    const auto im = y.sin * y.cos;
    return {{CopySign(rounded(x.sinh(d) * x.cosh(d) / norm), z.re),
             CopySign(rounded(im / norm), im.high)},
            And(has_normal_exponential(d, Parts<D>{z.re + z.re, z.im}), is_moderate(d, z))};
  }

  /// The C library gives the zero at an infinite x the sign of sin 2y.
  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    if (std::isinf(z.real())) return {std::copysign(W{1}, z.real()), std::copysign(W{0}, z.imag())};
    return std::tanh(z);
  }
};

void add_trigonometric(TenonRegistry* registry) {
  add_tiles<Formula<Sin>, dtypes::floating>(registry, "sin");
  add_tiles<Formula<Swapped<Sinh>>, dtypes::complex>(registry, "sin");
  add_tiles<Formula<Cos>, dtypes::inexact>(registry, "cos");
  add_tiles<Formula<Tan>, dtypes::floating>(registry, "tan");
  add_tiles<Formula<Swapped<ComplexTanh>>, dtypes::complex>(registry, "tan");
  add_tiles<Formula<Sinh>, dtypes::inexact>(registry, "sinh");
  add_tiles<Formula<Cosh>, dtypes::inexact>(registry, "cosh");
  add_tiles<Vectors<Tanh>, dtypes::floating>(registry, "tanh");
  add_tiles<Halves<Tanh>, half_dtypes>(registry, "tanh");
  add_tiles<Formula<ComplexTanh>, dtypes::complex>(registry, "tanh");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_trigonometric(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_trigonometric)(registry);
  register_inverse_trigonometric(registry, target);
}

}  // namespace tenon::cpu
#endif
