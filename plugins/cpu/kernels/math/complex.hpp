// The complex exponential and logarithm on vectors, which the complex power shares.
#if defined(TENON_KERNELS_MATH_COMPLEX) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_MATH_COMPLEX
#undef TENON_KERNELS_MATH_COMPLEX
#else
#define TENON_KERNELS_MATH_COMPLEX
#endif

#include <complex>

#include "kernels/math/circle.hpp"
#include "kernels/math/exp.hpp"
#include "kernels/math/formula.hpp"
#include "kernels/math/log.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Where the exponential of the real part and the sine of the imaginary one can be had.
template <class D>
hn::Mask<D> has_normal_exponential(D d, Parts<D> z) {
  return And(Abs(z.re) < Set(d, Octave<D>::normal), SinCos<D>::takes(d, z.im));
}

template <class D>
ComplexGuess<D> complex_exp(D d, Parts<D> z) {
  const auto magnitude = PreciseExponential<D>(d, z.re).exp().high;
  const SinCos<D> turn(d, z.im);
  return {{magnitude * turn.cos.high, magnitude * turn.sin.high}, has_normal_exponential(d, z)};
}

/// The four terms of |z|^2 are exact, and those that can cancel near the unit circle are added
/// first, so the real part keeps its precision there.
template <const LogBase& base, class D>
ComplexGuess<D> complex_log(D d, Parts<D> z) {
  const auto xx = exact_product(z.re, z.re);
  const auto yy = exact_product(z.im, z.im);
  const auto norm = exact_sum(xx.high, yy.high);
  const auto rest = exact_sum(xx.low, yy.low);
  Logarithm<D> log(d, norm.high);
  log.f =
      MulAdd(rest.low, log.scale, MulAdd(rest.high, log.scale, MulAdd(norm.low, log.scale, log.f)));
  return {
      {log.template value<base>(d) * Set(d, 0.5), angle_of(d, z.im, z.re) * Set(d, base.of_e.high)},
      is_moderate_nonzero(d, z)};
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
