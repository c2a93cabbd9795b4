// The inverse circular and hyperbolic functions, as tile kernels.
#include <array>
#include <cmath>
#include <complex>
#include <limits>

#include "kernels/kernels.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/inverse_trigonometric.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/math/circle.hpp"
#include "kernels/math/formula.hpp"
#include "kernels/math/log.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Atan2 {
  template <class D>
  Guess<D> operator()(D d, Vec<D> y, Vec<D> x) const {
    const auto limit = Set(d, std::numeric_limits<hn::TFromD<D>>::max() / 4);
    return {angle_of(d, y, x), Or(Abs(y) < limit, Abs(x) < limit)};
  }

  static double careful(double y, double x) { return std::atan2(y, x); }
};

struct Angle {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    const auto right = Set(d, right_angle<hn::TFromD<D>>[0]);
    return IfThenElse(IsNaN(x), x, right - CopySignToAbs(right, x));
  }

  template <class D>
  Guess<D> operator()(D d, Parts<D> z) const {
    return Atan2()(d, z.im, z.re);
  }

  static double careful(auto z) { return static_cast<double>(std::arg(z)); }
};

struct Atan {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    return angle_of(d, x, Set(d, 1));
  }
};

/// The minimax polynomial in s^2 for (asin s - s) / s^3, up to 1 / 2.
template <class T>
constexpr auto asin_series = by_precision<T>(
    std::array{0x1.5555cap-3F, 0x1.33016ap-4F, 0x1.748a2cp-5F, 0x1.8bb548p-6F, 0x1.59cc76p-5F},
    std::array{0x1.5555555555387p-3, 0x1.333333336f8a2p-4, 0x1.6db6db41d2434p-5,
               0x1.f1c72c6dde8f8p-6, 0x1.6e89ef6cb01efp-6, 0x1.1c6c28766be42p-6,
               0x1.c6f870f10395ep-7, 0x1.8ee4f0f6eb8bfp-7, 0x1.aab178386a3cbp-8,
               0x1.40b330e8e4bcbp-6, -0x1.0af69c1889ddep-6, 0x1.05cedfe220d4fp-5});

/// What the real inverse sine and cosine share: the angle from one of the axes.
template <class D>
struct Arc {
  /// Beyond 1 / 2, acos |x| is twice the inverse sine of the root of (1 - |x|) / 2.
  Arc(D d, Vec<D> x) : is_steep(Abs(x) > Set(d, 0.5)) {
    const auto square = IfThenElse(is_steep, NegMulAdd(Abs(x), Set(d, 0.5), Set(d, 0.5)), x * x);
    const auto s = IfThenElse(is_steep, Sqrt(square) * Set(d, 2), Abs(x));
    angle = MulAdd(s * square, polynomial<asin_series<hn::TFromD<D>>>(d, square), s);
  }

  /// n pi / 2 - y.
  static Vec<D> short_of(D d, Vec<D> n, Vec<D> y) {
    const auto& right = right_angle<hn::TFromD<D>>;
    return MulAdd(n, Set(d, right[0]), MulSub(n, Set(d, right[1]), y));
  }

  hn::Mask<D> is_steep;
  /// acos |x| if it is steep, and else asin |x|.
  Vec<D> angle;
};

/// What the complex inverse sine and cosine share, after Hull, Fairgrieve and Tang. With a the mean
/// distance of z from 1 and -1, the real part of asin z has the sine x / a, and its imaginary part
/// the hyperbolic cosine a. All is written in a - max(|x|, 1), so that nothing cancels.
template <class D>
struct Ellipse {
  Ellipse(D d, Parts<D> z) {
    const auto one = Set(d, 1);
    const auto x = Abs(z.re);
    const auto is_inside = x < one;
    const auto yy = exact_product(z.im, z.im);
    const auto far = exact_sum(x, one);
    const auto near = exact_sum(Max(x, one), Neg(Min(x, one)));
    const auto twice =
        yy / (root_of(far * far + yy) + far) + yy / (root_of(near * near + yy) + near);
    const Pair<Vec<D>> excess{twice.high * Set(d, 0.5), twice.low * Set(d, 0.5)};
    // a^2 less the square of max(|x|, 1), and less that of min(|x|, 1).
    const auto lesser = excess * (excess + doubled(Pair<Vec<D>>{Max(x, one), Zero(d)}));
    const auto greater = lesser + near * far;
    const auto sinh = Sqrt(rounded(choose(is_inside, lesser, greater)));
    adjacent = Sqrt(rounded(choose(is_inside, greater, lesser)));
    height = log_one_plus(d, excess.high + IfThenZeroElse(is_inside, near.high) + sinh);
    holds = AndNot(IsNaN(excess.high), is_moderate(d, z));
  }

  /// The root of a^2 - x^2.
  Vec<D> adjacent;
  /// acosh a.
  Vec<D> height;
  hn::Mask<D> holds;
};

struct Asin {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    const Arc<D> arc(d, x);
    return CopySign(IfThenElse(arc.is_steep, Arc<D>::short_of(d, Set(d, 1), arc.angle), arc.angle),
                    x);
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const Ellipse<D> e(d, z);
    return {{angle_of(d, z.re, e.adjacent), CopySign(e.height, z.im)}, e.holds};
  }

  static auto careful(auto x) { return std::asin(x); }
};

struct Acos {
  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    const Arc<D> arc(d, x);
    const auto turns = Set(d, 1) - IfThenElseZero(arc.is_steep, CopySignToAbs(Set(d, 1), x));
    const auto angle = flip_sign(arc.angle, x);
    return Arc<D>::short_of(d, turns, IfThenElse(arc.is_steep, Neg(angle), angle));
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const Ellipse<D> e(d, z);
    return {{angle_of(d, e.adjacent, z.re), CopySign(e.height, Neg(z.im))}, e.holds};
  }

  static auto careful(auto x) { return std::acos(x); }
};

struct Asinh {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    const auto one = Set(d, 1);
    const auto excess = MulAdd(Abs(x), Abs(x) / (Sqrt(MulAdd(x, x, one)) + one), Abs(x));
    return {CopySign(log_one_plus(d, excess), x), Abs(x) < Set(d, root_limit<hn::TFromD<D>>)};
  }

  static double careful(double x) { return std::asinh(x); }
};

struct Acosh {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    const auto one = Set(d, 1);
    return {log_one_plus(d, (x - one) + Sqrt(MulSub(x, x, one))),
            And(x >= one, x < Set(d, root_limit<hn::TFromD<D>>))};
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const Ellipse<D> e(d, z);
    return {{e.height, CopySign(angle_of(d, e.adjacent, z.re), z.im)}, e.holds};
  }

  static auto careful(auto x) { return std::acosh(x); }
};

/// Half the logarithm of (1 + z) / (1 - z).
struct Atanh {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    const auto excess = (Abs(x) + Abs(x)) / (Set(d, 1) - Abs(x));
    return {CopySign(log_one_plus(d, excess) * Set(d, 0.5), x), Abs(x) < Set(d, 1)};
  }

  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const auto one = Set(d, 1);
    const auto gap = exact_sum(one, Neg(Abs(z.re)));
    const auto norm = rounded(gap * gap + exact_product(z.im, z.im));
    const auto re = log_one_plus(d, Abs(z.re) * Set(d, 4) / norm) * Set(d, 0.25);
    const auto im = angle_of(d, z.im + z.im, NegMulAdd(z.im, z.im, NegMulAdd(z.re, z.re, one)));
    return {{CopySign(re, z.re), im * Set(d, 0.5)}, And(is_moderate(d, z), norm > Zero(d))};
  }

  static auto careful(auto x) { return std::atanh(x); }
};

void add_inverse_trigonometric(TenonRegistry* registry) {
  add_tiles<Formula<Asin>, dtypes::inexact>(registry, "asin");
  add_tiles<Formula<Acos>, dtypes::inexact>(registry, "acos");
  add_tiles<Formula<Atan>, dtypes::floating>(registry, "atan");
  add_tiles<Formula<Swapped<Atanh>>, dtypes::complex>(registry, "atan");
  add_tiles<Formula<Atan2>, dtypes::floating>(registry, "atan2");
  add_tiles<Formula<Angle>, dtypes::inexact>(registry, "angle");
  add_tiles<Formula<Asinh>, dtypes::floating>(registry, "asinh");
  add_tiles<Formula<Swapped<Asin>>, dtypes::complex>(registry, "asinh");
  add_tiles<Formula<Acosh>, dtypes::inexact>(registry, "acosh");
  add_tiles<Formula<Atanh>, dtypes::inexact>(registry, "atanh");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_inverse_trigonometric(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_inverse_trigonometric)(registry);
}

}  // namespace tenon::cpu
#endif
