// Comparisons, as tile kernels.
#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <limits>

#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/comparison.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

class IsClose {
 public:
  explicit IsClose(const TenonValue* attributes)
      : rtol_(attributes[0].as.real),
        atol_(attributes[1].as.real),
        equal_nan_(attributes[2].as.integer != 0) {}

  bool operator()(Bool a, Bool b) const { return (*this)(is_true(a) ? 1 : 0, is_true(b) ? 1 : 0); }

  /// The distance is taken exactly: as doubles, large integers would be equal that are not.
  template <std::integral T>
  bool operator()(T a, T b) const {
    using Unsigned = std::make_unsigned_t<T>;
    const Unsigned distance =
        static_cast<Unsigned>(std::max(a, b)) - static_cast<Unsigned>(std::min(a, b));
    return a == b || within<double>(distance, std::abs(static_cast<double>(b)));
  }

  template <std::floating_point T>
  bool operator()(T a, T b) const {
    if (a == b) return true;
    if (!std::isfinite(a) || !std::isfinite(b)) return equal_nan_ && std::isnan(a) && std::isnan(b);
    return within<double>(std::abs(static_cast<double>(a) - b), std::abs(b));
  }

  template <class T>
  bool operator()(Complex<T> a, Complex<T> b) const {
    if (a.re == b.re && a.im == b.im) return true;
    if (!is_finite(a) || !is_finite(b)) return equal_nan_ && is_nan(a) && is_nan(b);
    return within(std::abs(widen(a) - widen(b)), std::abs(widen(b)));
  }

 private:
  template <class T>
  static bool is_finite(Complex<T> z) {
    return std::isfinite(z.re) && std::isfinite(z.im);
  }
  template <class T>
  static bool is_nan(Complex<T> z) {
    return std::isnan(z.re) || std::isnan(z.im);
  }
  template <class T>
  [[nodiscard]] bool within(T distance, T magnitude) const {
    return distance <= atol_ + rtol_ * magnitude;
  }

  double rtol_;
  double atol_;
  bool equal_nan_;
};

void add_comparison(TenonRegistry* registry) {
  add_tiles<Elements<IsClose>, dtypes::all>(registry, "isclose");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_comparison(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_comparison)(registry);
}
#endif
