// Logarithms, as tile kernels.
#include <cmath>
#include <complex>
#include <limits>

#include "kernels/kernels.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/logarithms.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/math/complex.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <const LogBase& base>
struct Log {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    using Limits = std::numeric_limits<hn::TFromD<D>>;
    return {Logarithm<D>(d, x).template value<base>(d),
            And(x >= Set(d, Limits::min()), x <= Set(d, Limits::max()))};
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    return complex_log<base>(d, z);
  }

  static double careful(double x) {
    if constexpr (base.of_e.high == base_2.of_e.high) return std::log2(x);
    if constexpr (base.of_e.high == base_10.of_e.high) return std::log10(x);
    return std::log(x);
  }

  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    return std::log(z) * (W{base.of_e.high} + base.of_e.low);
  }
};

struct Log1p {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    return {CopySign(log_one_plus(d, x), x),
            And(x > Set(d, -1), x < Set(d, log_one_plus_limit<hn::TFromD<D>>))};
  }

  /// |1 + z|^2 is 1 + (2x + x^2 + y^2), which is the more precise form unless it is small.
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const auto x = z.re + Set(d, 1);
    const auto norm = MulAdd(x, x, z.im * z.im);
    const auto excess =
        Pair<Vec<D>>{z.re + z.re, Zero(d)} + exact_product(z.re, z.re) + exact_product(z.im, z.im);
    Logarithm<D> log(d, norm);
    log.f = IfThenElse(norm > Set(d, 0.25),
                       MulAdd(excess.low, log.scale, log.f_of_one_plus(d, excess.high)), log.f);
    return {{log.value(d) * Set(d, 0.5), angle_of(d, z.im, x)},
            And(is_moderate(d, z), norm > Zero(d))};
  }

  static double careful(double x) { return std::log1p(x); }

  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    const W x = z.real();
    const W y = z.imag();
    if (!(std::abs(z) < 0.5)) return std::log(z + W{1});
    return {std::log1p(x * (x + 2) + y * y) / 2, std::atan2(y, x + 1)};
  }
};

void add_logarithms(TenonRegistry* registry) {
  add_tiles<Formula<Log<base_e>>, dtypes::inexact>(registry, "log");
  add_tiles<Formula<Log<base_2>>, dtypes::inexact>(registry, "log2");
  add_tiles<Formula<Log<base_10>>, dtypes::inexact>(registry, "log10");
  add_tiles<Formula<Log1p>, dtypes::inexact>(registry, "log1p");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_logarithms(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_logarithms)(registry);
}

}  // namespace tenon::cpu
#endif
