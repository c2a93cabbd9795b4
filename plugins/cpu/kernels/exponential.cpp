// Exponentials, logarithms and powers, as tile kernels.
#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>

#include "engine/variants.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/exponential.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/exponential.hpp"
#include "kernels/halves.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// The C library's complex functions spend as long on special cases as on the result.
struct ComplexExp {
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    const T magnitude = std::exp(z.re);
    return {magnitude * std::cos(z.im), magnitude * std::sin(z.im)};
  }

  template <class T>
  static bool is_ordinary(Complex<T> z) {
    return std::abs(z.re) < ExpConstants<T>::normal && std::isfinite(z.im);
  }

  template <class T>
  static Complex<T> careful(Complex<T> z) {
    return narrow<T>(std::exp(widen(z)));
  }
};

/// tanh(x + iy) is (h + it) / (1 + iht), with h = tanh x and t = tan y. Both h and 1 - h^2 follow
/// from e^2|x| - 1 without cancellation.
struct ComplexTanh {
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    const Wider<T> m = std::expm1(2.0 * std::abs(z.re));
    const Wider<T> t = std::tan(double{z.im});
    const Wider<T> inverse = 1 / (m + 2);
    const Wider<T> h = m * inverse;
    const Wider<T> scale = 1 / (1 + h * h * t * t);
    return {std::copysign(static_cast<T>(h * (1 + t * t) * scale), z.re),
            static_cast<T>(t * 4 * (m + 1) * inverse * inverse * scale)};
  }

  template <class T>
  static bool is_ordinary(Complex<T> z) {
    return std::abs(z.re) < 300 && std::isfinite(z.im);
  }

  template <class T>
  static Complex<T> careful(Complex<T> z) {
    return narrow<T>(std::tanh(widen(z)));
  }
};

TenonTileFunction streaming_for(TenonTileFunction tile) { return find_streaming<Exp, Tanh>(tile); }

void add_exponential(TenonRegistry* registry) {
  add_tiles<Vectors<Exp>, dtypes::floating>(registry, "exp");
  add_tiles<Guarded<ComplexExp>, dtypes::complex>(registry, "exp");
  add_tiles<Vectors<Tanh>, dtypes::floating>(registry, "tanh");
  add_tiles<Guarded<ComplexTanh>, dtypes::complex>(registry, "tanh");
  add_tiles<Halves<Exp>, half_dtypes>(registry, "exp");
  add_tiles<Halves<Tanh>, half_dtypes>(registry, "tanh");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_exponential(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_exponential)(registry);
}

TenonTileFunction streaming_variant(Target target, TenonTileFunction tile) {
  return TENON_FOR_TARGET(target, streaming_for)(tile);
}

}  // namespace tenon::cpu
#endif
