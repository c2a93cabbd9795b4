// Comparisons, tests of single elements and `where`, as tile kernels.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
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

template <class Relation>
struct Compare {
  bool operator()(Bool a, Bool b) const { return Relation()(is_true(a), is_true(b)); }
  template <class T>
  bool operator()(T a, T b) const {
    return Relation()(a, b);
  }
  template <class T>
  bool operator()(Complex<T> a, Complex<T> b) const {
    return Relation()((a.re == b.re ? 1 : 0) & (a.im == b.im ? 1 : 0), 1);
  }
};

/// Gives `greater` the code of `less`.
template <TenonTileFunction function>
TenonError* swapped(void* state, const void* const* inputs, void* output, std::size_t count,
                    const TenonValue* attributes) {
  return function(state, std::array{inputs[1], inputs[0]}.data(), output, count, attributes);
}

template <class Relation>
void add_order(TenonRegistry* registry, const char* op, const char* converse) {
  using Loop = Elements<Compare<Relation>>;
  add_tiles<Loop, ordered_dtypes>(registry, op);
  add_chosen<(ordered_dtypes.bits() & Loop::served)>(
      registry, converse,
      []<class T>() -> TenonTileFunction { return swapped<tile<Loop, Stored<T>, 0>>; });
}

struct IsNan {
  template <class T>
  bool operator()(T x) const {
    return is_nan(x);
  }
};

struct IsInf {
  template <class T>
  bool operator()(T x) const {
    return std::abs(x) == std::numeric_limits<T>::infinity();
  }
  template <class T>
  bool operator()(Complex<T> z) const {
    return std::bit_or<bool>()((*this)(z.re), (*this)(z.im));
  }
};

struct IsFinite {
  template <class T>
  bool operator()(T x) const {
    return std::abs(x) < std::numeric_limits<T>::infinity();
  }
  template <class T>
  bool operator()(Complex<T> z) const {
    return std::bit_and<bool>()((*this)(z.re), (*this)(z.im));
  }
};

struct SignBit {
  template <class T>
  bool operator()(T bits) const {
    return static_cast<std::make_signed_t<T>>(bits) < 0;
  }
};

struct Where {
  template <class T>
  T operator()(Bool condition, T a, T b) const {
    return is_true(condition) ? a : b;
  }
  template <class T>
  Complex<T> operator()(Bool condition, Complex<T> a, Complex<T> b) const {
    return {(*this)(condition, a.re, b.re), (*this)(condition, a.im, b.im)};
  }
};

template <class T>
TenonError* where_tile(void* /*state*/, const void* const* inputs, void* output, std::size_t count,
                       const TenonValue* /*attributes*/) {
  Elements<Where>::run({}, output, count, static_cast<const Bool*>(inputs[0]),
                       static_cast<const T*>(inputs[1]), static_cast<const T*>(inputs[2]));
  return nullptr;
}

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
    // Unlike && and ||, these leave no branch in the loop.
    const std::bit_and<bool> both;
    const std::bit_or<bool> either;
    const bool same = either(a == b, both(equal_nan_, both(is_nan(a), is_nan(b))));
    const bool near = within<double>(std::abs(static_cast<double>(a) - b), std::abs(b));
    return either(same, both(near, both(IsFinite()(a), IsFinite()(b))));
  }

  template <class T>
  bool operator()(Complex<T> a, Complex<T> b) const {
    if (a.re == b.re && a.im == b.im) return true;
    if (!IsFinite()(a) || !IsFinite()(b)) return equal_nan_ && is_nan(a) && is_nan(b);
    return within(std::abs(widen(a) - widen(b)), std::abs(widen(b)));
  }

 private:
  template <class T>
  [[nodiscard]] bool within(T distance, T magnitude) const {
    return distance <= atol_ + rtol_ * magnitude;
  }

  double rtol_;
  double atol_;
  bool equal_nan_;
};

void add_comparison(TenonRegistry* registry) {
  add_tiles<Elements<Compare<std::equal_to<>>>, dtypes::all, Wrapping>(registry, "equal");
  add_tiles<Elements<Compare<std::not_equal_to<>>>, dtypes::all, Wrapping>(registry, "not_equal");
  add_order<std::less<>>(registry, "less", "greater");
  add_order<std::less_equal<>>(registry, "less_equal", "greater_equal");
  add_tiles<Elements<IsNan>, dtypes::inexact>(registry, "isnan");
  add_tiles<Elements<IsInf>, dtypes::inexact>(registry, "isinf");
  add_tiles<Elements<IsFinite>, dtypes::inexact>(registry, "isfinite");
  add_tiles<Verbatim<SignBit>, signed_dtypes, BitsOf>(registry, "signbit");
  add_tiles<Elements<IsClose>, dtypes::all>(registry, "isclose");

  // Choosing only moves bits, so dtypes of one size share their code.
  add_chosen<dtypes::all.bits()>(registry, "where", []<class T>() -> TenonTileFunction {
    if constexpr (sizeof(T) == sizeof(Complex<double>)) {
      return where_tile<Complex<double>>;
    } else {
      return where_tile<BitsOf<T>>;
    }
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_comparison(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_comparison)(registry);
}
#endif
