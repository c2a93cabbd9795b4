// Rounding to whole numbers, as tile kernels.
#include <cmath>

#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/rounding.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/halves.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Ceil {
  template <class T>
  T operator()(T x) const {
    return std::ceil(x);
  }
};

struct Floor {
  template <class T>
  T operator()(T x) const {
    return std::floor(x);
  }
};

struct Trunc {
  template <class T>
  T operator()(T x) const {
    return std::trunc(x);
  }
};

/// Ops run in the default rounding mode, in which halves go to the even neighbour.
struct Round {
  template <class T>
  T operator()(T x) const {
    return std::rint(x);
  }
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    return {std::rint(z.re), std::rint(z.im)};
  }
};

void add_rounding(TenonRegistry* registry) {
  add_elements<Ceil, dtypes::floating>(registry, "ceil");
  add_elements<Floor, dtypes::floating>(registry, "floor");
  add_elements<Trunc, dtypes::floating>(registry, "trunc");
  add_elements<Round, dtypes::inexact>(registry, "round");
  for (const char* op : {"ceil", "floor", "trunc", "round"}) {
    add_copies<dtypes::integer>(registry, op);
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_rounding(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_rounding)(registry);
}
#endif
