// softmax, log_softmax, layer_norm, rms_norm and their gradients. The last two template arguments
// of each are those of its RowShare.
#pragma once

#include "kernels/row_share.cuh"

// See dialect/entry.cuh.
#define TENON_NEVER_SPILLS

namespace tenon::gpu {

/// A NaN that the maximum misses still reaches the sum.
template <class T, int gives_logarithms, int width, int packs>
TENON_DEVICE void softmax(const RowJob& job) {
  using Number = Computed<T>;
  using Share = RowShare<Number, width, packs>;
  for_each_row<Share>(job, [&](const Share& row) {
    const auto logits = row.template read<T>(job.x);
    const Number peak = row.largest([](Number x) { return x; }, logits);
    if constexpr (gives_logarithms != 0) {
      // The 1 of a peak stays out of the sum, which it would swamp.
      const Number peaks = row.sum([=](Number x) { return Number(x - peak == 0 ? 1 : 0); }, logits);
      const Number others =
          row.sum([=](Number x) { return x - peak == 0 ? 0 : exp(x - peak); }, logits);
      const Number rest = log1p(others + (peaks - 1));
      row.template write<T>(job.output, [=](Number x) { return x - peak - rest; }, logits);
    } else {
      const Number share = 1 / row.sum([=](Number x) { return exp(x - peak); }, logits);
      row.template write<T>(job.output, [=](Number x) { return exp(x - peak) * share; }, logits);
    }
  });
}

/// x is the result of softmax. The second mean makes up for the rounding of the first.
template <class T, int width, int packs>
TENON_DEVICE void softmax_gradient(const RowJob& job) {
  using Number = Computed<T>;
  using Share = RowShare<Number, width, packs>;
  for_each_row<Share>(job, [&](const Share& row) {
    const auto grad = row.template read<T>(job.grad);
    const auto weights = row.template read<T>(job.x);
    const Number rough = row.sum([](Number g, Number y) { return g * y; }, grad, weights);
    const Number rest = row.sum([=](Number g, Number y) { return (g - rough) * y; }, grad, weights);
    row.template write<T>(
        job.output, [=](Number g, Number y) { return (g - rough - rest) * y; }, grad, weights);
  });
}

/// Gives the elements of a row a mean square of 1, and if it is `centered` a mean of 0.
template <class Number, bool centered>
struct Normalizer {
  template <class Share, class Input>
  TENON_DEVICE Normalizer(const RowJob& job, const Share& row, const Input& elements)
      : share(static_cast<Number>(1 / static_cast<double>(job.length))) {
    const Number peak = row.largest([](Number x) { return abs(x); }, elements);
    // Where squares could overflow, the row shrinks, and eps with it, but not to 0.
    constexpr auto vast = static_cast<Number>(sizeof(Number) == 4 ? 0x1p48 : 0x1p400);
    constexpr auto shrunk = static_cast<Number>(sizeof(Number) == 4 ? 0x1p-80 : 0x1p-600);
    constexpr auto least = static_cast<Number>(sizeof(Number) == 4 ? 0x1p-140 : 0x1p-1000);
    unit = peak > vast ? shrunk : 1;
    const Number eps = static_cast<Number>(job.eps) * unit * unit + (peak > vast ? least : 0);
    if constexpr (centered) {
      // The first mean is rough, and that of the distances from it makes up for its rounding.
      rough = row.sum([&](Number x) { return x * unit * share; }, elements);
      rest = row.sum([&](Number x) { return x * unit - rough; }, elements) * share;
    }
    const Number squares = row.sum([&](Number x) { return distance(x) * distance(x); }, elements);
    scale = 1 / sqrt(squares * share + eps);
    slope = squares == 0 ? 1 / sqrt(static_cast<Number>(job.eps)) : scale * unit;
  }

  TENON_DEVICE Number distance(Number x) const {
    return centered ? x * unit - rough - rest : x * unit;
  }
  TENON_DEVICE Number operator()(Number x) const { return distance(x) * scale; }

  Number share;
  Number unit = 1;
  Number rough = 0;
  Number rest = 0;
  Number scale = 1;
  /// Of a result by its element, in which a constant row has the true eps.
  Number slope = 1;
};

template <class T, class Parameter, int centered, int width, int packs>
TENON_DEVICE void normalize(const RowJob& job) {
  using Number = Computed<T>;
  using Share = RowShare<Number, width, packs>;
  using Parameters = typename Share::template InMemory<Parameter>;
  const Parameters weight{static_cast<const Parameter*>(job.weight), 1};
  // Adding a negative zero changes nothing.
  const Parameters bias{static_cast<const Parameter*>(centered != 0 ? job.bias : nullptr),
                        -Number{0}};
  for_each_row<Share>(job, [&](const Share& row) {
    const auto elements = row.template read<T>(job.x);
    const Normalizer<Number, centered != 0> normal(job, row, elements);
    row.template write<T>(
        job.output, [&](Number x, Number w, Number b) { return fma(normal(x), w, b); }, elements,
        weight, bias);
  });
}

template <class T, class Parameter, int centered, int width, int packs>
TENON_DEVICE void norm_gradient(const RowJob& job) {
  using Number = Computed<T>;
  using Share = RowShare<Number, width, packs>;
  const typename Share::template InMemory<Parameter> weight{
      static_cast<const Parameter*>(job.weight), 1};
  for_each_row<Share>(job, [&](const Share& row) {
    const auto elements = row.template read<T>(job.x);
    const auto grad = row.template read<T>(job.grad);
    const Normalizer<Number, centered != 0> normal(job, row, elements);
    const Number along =
        normal.share * row.sum([&](Number g, Number w, Number x) { return g * w * normal(x); },
                               grad, weight, elements);
    Number mean = 0;
    if constexpr (centered != 0) {
      mean = normal.share * row.sum([](Number g, Number w) { return g * w; }, grad, weight);
    }
    const auto by_x = [&](Number g, Number w, Number x) {
      return (g * w - (normal(x) * along + mean)) * normal.slope;
    };
    row.template write<T>(job.output, by_x, grad, weight, elements);
    if (job.weight_terms == nullptr) return;
    row.template write<Number>(
        job.weight_terms, [&](Number g, Number x) { return g * normal(x); }, grad, elements);
  });
}

}  // namespace tenon::gpu
