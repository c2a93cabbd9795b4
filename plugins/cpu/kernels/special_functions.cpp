// The error functions and the logarithm of the gamma function, as tile kernels.
#include <array>
#include <cmath>

#include "kernels/kernels.hpp"
#include "kernels/math/parts.hpp"
#include "vector/unrolling.hpp"

#define HWY_TARGET_INCLUDE "kernels/special_functions.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/math/exp.hpp"
#include "kernels/math/formula.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// The minimax polynomial in x^2 for erf(x) / x - 1, up to 1.
template <class T>
constexpr auto erf_series = by_precision<T>(
    std::array{0x1.06eba8p-3F, -0x1.81274p-2F, 0x1.ce2d5p-4F, -0x1.b7fe88p-6F, 0x1.542dccp-8F,
               -0x1.a50904p-11F, 0x1.4c2eaep-14F},
    std::array{0x1.06eba8214db68p-3, -0x1.812746b03799cp-2, 0x1.ce2f21a03f77bp-4,
               -0x1.b82ce311a2708p-6, 0x1.565bccedb793dp-8, -0x1.c02dae83dbf3ap-11,
               0x1.f9a291501ce95p-14, -0x1.f4c7d41262742p-17, 0x1.b96791393d5dfp-20,
               -0x1.5b73e2c9bd5cdp-23, 0x1.d32b651677579p-27, -0x1.a013df8bf1c3dp-31});

/// The polynomial in x - 1 for log(1 - erf x) that makes the largest error of erf least, from 1 to
/// where erf rounds to 1.
template <class T>
constexpr auto erf_tail_series = by_precision<T>(
    std::array{-0x1.d97fcp+0F, -0x1.51c98ap+1F, -0x1.afb38ep-1F, -0x1.5250b6p-5F, 0x1.38afeep-7F,
               -0x1.9c4d3ap-10F, 0x1.001f94p-13F},
    std::array{-0x1.d97fbf27aa2a1p+0,  -0x1.51c9b0006c248p+1,  -0x1.afabc11a282e7p-1,
               -0x1.5477f09e00c26p-5,  0x1.48c9d4597c4e7p-7,   -0x1.033f7405c9218p-9,
               0x1.f1b866d11ef4cp-13,  0x1.b84caf611d52cp-16,  -0x1.c61f03cb5162cp-16,
               0x1.3c5973284537bp-17,  -0x1.e0d4191b203acp-20, -0x1.55e9d24135cc2p-23,
               0x1.7ef171a034238p-22,  -0x1.dbd9cd52c9e0dp-23, 0x1.a9e52880f2695p-24,
               -0x1.269fc652f2623p-25, 0x1.3538a00d3e454p-27,  -0x1.d760f03abacfap-30,
               0x1.e84980c2a8c1ep-33,  -0x1.31995927e5a2ep-36, 0x1.5b425dba4500bp-41});

struct Erf {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    using T = hn::TFromD<D>;
    const auto beyond = Min(Abs(x), Set(d, by_precision<T>(4.0F, 6.0))) - Set(d, 1);
    const auto tail = Exponential<D>(d, polynomial<erf_tail_series<T>>(d, beyond)).value();
    const auto near = MulAdd(x, polynomial<erf_series<T>>(d, x * x), x);
    return IfThenElse(Abs(x) > Set(d, 1), CopySign(Set(d, 1) - tail, x), near);
  }
};

/// This polynomial in (a - 2) / (a + 2) interpolates (a + 2) erfc(a) e^(a^2) - 1 at Chebyshev
/// nodes, from 1/2 up to Erfc's limit.
template <class T>
constexpr auto erfc_series = by_precision<T>(
    std::array{0x1.619c70p-6F, -0x1.5fd386p-1F, 0x1.1e2ddep-2F, -0x1.2a89cep-5F, -0x1.6057f8p-6F,
               0x1.a8f580p-8F, 0x1.8fe328p-9F, -0x1.c399b2p-11F, -0x1.1abf58p-11F, 0x1.51bbc8p-14F},
    std::array{0x1.619c6d4b1dd7ap-6,   -0x1.5fd386754eff8p-1,  0x1.1e2deea6b11a4p-2,
               -0x1.2a88e6107e1fap-5,  -0x1.606e41553969bp-6,  0x1.a89eaff9bdee5p-8,
               0x1.9517bb80132ddp-9,   -0x1.b6fbfaa621eefp-11, -0x1.5ba43c1dce6ccp-11,
               0x1.20550231dc060p-15,  0x1.2efaac9c6ff1cp-13,  0x1.1e6e1ae9a8a12p-15,
               -0x1.6c1497bddb7d3p-16, -0x1.0e1bc46e0fb37p-16, -0x1.2b7a1f4f5daf0p-20,
               0x1.deead14edef90p-19,  0x1.0d93144243a20p-19,  0x1.658d1adbb4a89p-23,
               -0x1.5f9ba3f126664p-21, -0x1.17856fd195665p-21, 0x1.6d263b43e32bdp-23,
               0x1.b20c0f72fee0fp-23,  -0x1.46f5eb5116d8fp-24});

struct Erfc {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    using T = hn::TFromD<D>;
    const auto limit = Set(d, by_precision<T>(9.0F, 25.5));
    const auto two = Set(d, 2);
    const auto a = Min(Abs(x), limit);
    // Quotients by a + 2, as a rough one and what that lacks, without the rounding of the sum.
    const auto inverse = Set(d, 1) / (a + two);
    const auto lack = [&](Vec<D> rough, Vec<D> whole, Vec<D> more) TENON_INLINE_LAMBDA {
      return (NegMulAdd(rough, Min(a, two), NegMulAdd(rough, Max(a, two), whole)) + more) * inverse;
    };
    const auto t = (a - two) * inverse;
    const auto excess = polynomial<erfc_series<T>>(d, t + lack(t, a - two, Zero(d)));
    const auto ratio = MulAdd(excess, inverse, inverse);
    const auto rest = lack(ratio, Set(d, 1), excess);
    const ProductExponential<D> decay(d, Neg(a), a);
    const auto tail =
        (ratio + MulAdd(ratio, decay.fraction, MulAdd(rest, decay.fraction, rest))) * decay.scale;
    const auto near = NegMulAdd(x, polynomial<erf_series<T>>(d, x * x), Set(d, 1) - x);
    const auto far = IfThenElse(x < Zero(d), two - tail, tail);
    return {IfThenElse(a < Set(d, 0.5), near, far), x < limit};
  }

  static double careful(double x) { return std::erfc(x); }
};

struct Lgamma {
  /// Plain lgamma writes the sign to a global, on which threads would race.
  template <std::floating_point T>
  T operator()(T x) const {
    int sign = 0;
    // The reflection of a negative double loses several places.
    if (std::same_as<T, double> && x < 0) return static_cast<T>(::lgammal_r(x, &sign));
    return static_cast<T>(::lgamma_r(x, &sign));
  }
};

void add_special_functions(TenonRegistry* registry) {
  add_tiles<Formula<Erf>, dtypes::floating>(registry, "erf");
  add_tiles<Formula<Erfc>, dtypes::floating>(registry, "erfc");
  add_tiles<Elements<Lgamma>, dtypes::floating>(registry, "lgamma");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_special_functions(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_special_functions)(registry);
}

}  // namespace tenon::cpu
#endif
