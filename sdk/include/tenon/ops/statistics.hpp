// Statistics along some axes, by default all. Integers give the default floating dtype.
#pragma once

#include <tenon/ops/reductions.hpp>

namespace tenon {

struct VarianceOptions {
  /// The sum of squares is divided by the count less this: 1 gives a sample's unbiased variance.
  double correction = 0;
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
  /// An existing tensor to write into.
  Tensor out{};
};

namespace detail {

template <Name name>
Tensor spread(const Tensor& x, const Axes& axis, const VarianceOptions& options) {
  return invoke<name>({box(x)},
                      {{"axis", box(axis)},
                       {"correction", box(options.correction)},
                       {"keepdims", box(options.keepdims)}},
                      options.out);
}

}  // namespace detail

/// The arithmetic mean.
inline Tensor mean(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  return detail::reduce<"mean">(x, detail::box(axis), options);
}

/// The variance, which is real.
inline Tensor var(const Tensor& x, const Axes& axis = {}, const VarianceOptions& options = {}) {
  return detail::spread<"var">(x, axis, options);
}

/// The standard deviation, which is real.
inline Tensor std(const Tensor& x, const Axes& axis = {}, const VarianceOptions& options = {}) {
  return detail::spread<"std">(x, axis, options);
}

/// log(sum(exp(x))), without overflow.
inline Tensor logsumexp(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  return detail::reduce<"logsumexp">(x, detail::box(axis), options);
}

}  // namespace tenon
