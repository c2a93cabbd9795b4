// The activations: tile kernels, and softmax and log_softmax by rows.
#include <array>
#include <cmath>
#include <numbers>

#include "copy/streaming.hpp"
#include "kernels/layer_loops.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/activations.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/math/exp.hpp"
#include "kernels/math/formula.hpp"
#include "kernels/math/log.hpp"
#include "kernels/row_loops.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Below this every gate is 0, which an infinite x would turn into NaN.
constexpr double closed = -1000;

/// With Q(a) the share of normal numbers above a, and s = a / (a + 4), this polynomial in s - 1/2
/// interpolates (a + 4) Q(a) e^(a^2 / 2) at Chebyshev nodes, up to GeluErf's limit.
template <class T>
constexpr auto tail_series = by_precision<T>(
    std::array{0x1.82b4bcp-1F, -0x1.373e48p+0F, 0x1.8c6db6p+0F, -0x1.7df93cp+0F, 0x1.eede72p-1F,
               -0x1.f330e2p-3F, -0x1.d96d7p-3F, 0x1.c70618p-3F, 0x1.01e6dp-3F},
    std::array{
        0x1.82b4bb8c94dcep-1, -0x1.373e3a893c284p+0, 0x1.8c6dbf2cfc204p+0,  -0x1.7dff2bff68e61p+0,
        0x1.eec4cc3e5d057p-1, -0x1.ee276101bb9e6p-3, -0x1.c81719e66b79cp-3, 0x1.ab825f196e1aep-3,
        0x1.17a4b708f4755p-5, -0x1.e4a3f9adafe15p-4, -0x1.00278a53ff4bap-9, 0x1.26cd2b62c0226p-4,
        0x1.80eff5db615afp-9, -0x1.8cf56532874bcp-5, -0x1.5194a4bd1f6bbp-7, 0x1.0f9ce77d3bbf8p-5,
        0x1.1ec8922694e6p-6,  -0x1.3510310805e8fp-6, -0x1.4a3151019337dp-6, 0x1.e754361f4c759p-9,
        0x1.a5877ceb6402ep-7, 0x1.47f855d7e8c1cp-8});

/// max(x, 0) - |x| Q(|x|), which nowhere cancels.
struct GeluErf {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    using T = hn::TFromD<D>;
    const auto limit = Set(d, by_precision<T>(11.5F, 36.0));
    const auto a = Min(Abs(x), limit);
    const auto s = a / (a + Set(d, 4));
    const ProductExponential<D> decay(d, a * Set(d, -0.5), a);
    const auto tail = s * decay.scale * polynomial<tail_series<T>>(d, s - Set(d, 0.5));
    return {CopySign(Max(x, Zero(d)) - MulAdd(tail, decay.fraction, tail), x), x > Neg(limit)};
  }

  static double careful(double x) {
    return std::max(x, closed) / 2 * std::erfc(x * (-std::numbers::sqrt2 / 2));
  }
};

/// x * sigmoid(x * (linear + cubic * x^2)).
template <class Terms>
struct Gated {
  template <class D>
  Guess<D> operator()(D d, Vec<D> x) const {
    using T = hn::TFromD<D>;
    auto power = Neg(x);
    if constexpr (Terms::cubic != 0) {
      power *= MulAdd(x * x, Set(d, static_cast<T>(Terms::cubic)),
                      Set(d, static_cast<T>(Terms::linear)));
    }
    const auto limit = Set(d, Octave<D>::normal);
    return {x / (Exponential<D>(d, Max(power, Neg(limit))).value() + Set(d, 1)), power < limit};
  }

  static double careful(double x) {
    const double near = std::clamp(x, closed, -closed);
    const double root =
        std::exp(-std::abs(near * (Terms::linear + Terms::cubic * near * near)) / 2);
    // One root at a time, so that only the result can underflow.
    return (x < 0 ? near * root * root : x) / (1 + root * root);
  }
};

struct SiluTerms {
  static constexpr double linear = 1;
  static constexpr double cubic = 0;
};

/// (1 + tanh u) / 2 is sigmoid(2u).
struct GeluTanhTerms {
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715 * linear;
};

struct Elu {
  explicit Elu(const TenonValue* attributes) : alpha(attributes[0].as.real) {}

  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    const Exponential<D> e(d, Max(Neg(Abs(x)), Set(d, -Octave<D>::normal)));
    const auto below = MulAdd(e.fraction, e.scale(), e.scale() - Set(d, 1));
    return IfThenElse(x < Zero(d), below * Set(d, static_cast<hn::TFromD<D>>(alpha)), x);
  }

  double alpha;
};

struct LeakyRelu {
  explicit LeakyRelu(const TenonValue* attributes) : slope(attributes[0].as.real) {}

  template <class D>
  Vec<D> operator()(D d, Vec<D> x) const {
    return IfThenElse(x > Zero(d), x, x * Set(d, static_cast<hn::TFromD<D>>(slope)));
  }

  double slope;
};

struct LogSoftmaxGradient {
  template <class D>
  Vec<D> operator()(D d, Vec<D> grad, Vec<D> y, Vec<D> total) const {
    const auto least = Set(d, -Octave<D>::normal);
    const Exponential<D> e(d, Min(Max(y, least), Zero(d)));
    const auto near = (grad - total) - total * MulAdd(e.fraction, e.scale(), e.scale() - Set(d, 1));
    const auto far = grad - total * IfThenZeroElse(y < least, e.value());
    const auto is_ignored = And(grad == Zero(d), total == Zero(d));
    return IfThenElse(IsNaN(y), IfThenZeroElse(is_ignored, y),
                      IfThenElse(y > Set(d, -0.5), near, far));
  }
};

/// Exponentiates a whole batch's buffer, whose elements are not positive, with no regard to rows.
template <class T>
void exponentiate(const RowBatch<T>& batch) {
  const hn::ScalableTag<T> d;
  const auto count = batch.count * batch.length;
  T* const values = batch.buffer;
  const T* const next = batch.input + count;
  std::fill_n(values + count, Lanes(d), 0);
  for (std::size_t i = 0; i < count; i += Lanes(d)) {
    prefetch(next, static_cast<std::int64_t>(i * sizeof(T)));
    const auto x = LoadU(d, values + i);
    // Masked elements are common, and stay off the slow way of those that underflow.
    const auto is_masked = x < Set(d, -Octave<decltype(d)>::saturated);
    StoreU(IfThenZeroElse(is_masked, Exp()(d, IfThenZeroElse(is_masked, x))), d, values + i);
  }
}

/// Each step goes through all rows, so that the processor can overlap the work on short ones. A NaN
/// that the maximum misses still reaches the sum.
template <class T, bool gives_logarithms>
HWY_FLATTEN void softmax_rows(const RowBatch<T>& batch) {
  const std::size_t length = batch.length;
  std::array<T, most_batched_rows> peaks;
  for (std::size_t row = 0; row < batch.count; ++row) {
    const T* x = batch.input + row * length;
    const T peak = peaks[row] = largest_of(x, length);
    fill_row(batch.buffer + row * length, length,
             [=](auto d, std::size_t i) { return LoadU(d, x + i) - Set(d, peak); });
  }
  exponentiate(batch);
  std::array<T, most_batched_rows> totals;
  for (std::size_t row = 0; row < batch.count; ++row) {
    const T* weights = batch.buffer + row * length;
    totals[row] = sum_over<T>(length, [=](auto d, std::size_t i) { return LoadU(d, weights + i); });
    if constexpr (gives_logarithms) {
      // A dominant peak's 1 has swamped the others, so they are added up without it.
      const auto other = [=](auto d, std::size_t i) {
        const auto weight = LoadU(d, weights + i);
        return IfThenZeroElse(weight == Set(d, 1), weight);
      };
      totals[row] = totals[row] >= 1.5 ? totals[row] - 1 : sum_over<T>(length, other);
    }
  }
  if constexpr (gives_logarithms) {
    fill_row(totals.data(), batch.count,
             [&](auto d, std::size_t row) { return log_one_plus(d, LoadU(d, &totals[row])); });
  }
  for (std::size_t row = 0; row < batch.count; ++row) {
    T* y = batch.output + row * length;
    if constexpr (gives_logarithms) {
      const T* x = batch.input + row * length;
      fill_row(y, length, [x, peak = peaks[row], rest = totals[row]](auto d, std::size_t i) {
        return LoadU(d, x + i) - Set(d, peak) - Set(d, rest);
      });
    } else {
      const T* weights = batch.buffer + row * length;
      fill_row(y, length, [weights, share = 1 / totals[row]](auto d, std::size_t i) {
        return LoadU(d, weights + i) * Set(d, share);
      });
    }
  }
}

template <bool gives_logarithms>
RowFunctions softmax_loops() {
  return {softmax_rows<float, gives_logarithms>, softmax_rows<double, gives_logarithms>};
}

void add_activations(TenonRegistry* registry) {
  add_tiles<Formula<GeluErf>, dtypes::floating>(registry, "gelu_erf");
  add_tiles<Formula<Gated<GeluTanhTerms>>, dtypes::floating>(registry, "gelu_tanh");
  add_tiles<Formula<Gated<SiluTerms>>, dtypes::floating>(registry, "silu");
  add_tiles<Vectors<Elu>, dtypes::floating>(registry, "elu");
  add_tiles<Vectors<LeakyRelu>, dtypes::floating>(registry, "leaky_relu");
  add_tiles<Vectors<LogSoftmaxGradient>, dtypes::floating>(registry, "log_softmax_gradient");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void register_activation_tiles(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_activations)(registry);
}

RowFunctions softmax_functions(Target target, bool gives_logarithms) {
  return gives_logarithms ? TENON_FOR_TARGET(target, softmax_loops<true>)()
                          : TENON_FOR_TARGET(target, softmax_loops<false>)();
}

}  // namespace tenon::cpu
#endif
