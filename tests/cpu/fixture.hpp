// What the CPU plugin's tests share: a runtime for each vector target, and random layouts.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::test {

/// `options` are the members of the plugin's object in the config.
inline Runtime cpu_runtime(const std::string& options) {
  return Runtime::from_json(R"({"plugins": {"cpu": {)" + options + "}}}");
}

inline std::string target_option(const std::string& target) {
  return R"("vector_target": ")" + target + '"';
}

/// The vector targets that this machine can run, the widest last.
inline std::vector<std::string> runnable_targets() {
  std::vector<std::string> targets{"baseline"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) targets.emplace_back("avx2");
  if (__builtin_cpu_supports("avx512bw")) targets.emplace_back("avx512");
#endif
  return targets;
}

/// Seeded tensors in every kind of layout.
class Draws {
 public:
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(generator() % bound); }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// Up to five axes, short and long, with at most `most` elements.
  Shape shape(std::int64_t most) {
    Shape sizes;
    for (std::int64_t rank = below(6); rank > 0; --rank) {
      sizes.push_back(std::min<std::int64_t>(most, one_of({1, 2, 3, 4, 7, 33, 70, 300, 5000})));
      most /= sizes[sizes.size() - 1];
    }
    std::ranges::shuffle(sizes, generator);
    return sizes;
  }

  /// Whole numbers from 0 to 9, in a view that may be permuted, reversed and have gaps.
  Tensor tensor(const Runtime& runtime, const Shape& sizes, DType dtype) {
    const bool plain = below(3) == 0;
    Shape axes;
    while (axes.size() < sizes.size()) axes.push_back(std::ssize(axes));
    if (!plain) std::ranges::shuffle(axes, generator);
    Shape steps;
    Shape stored = sizes;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      steps.push_back(plain ? 1 : one_of({1, 1, 1, 1, -1, 2}));
      stored[axes[axis]] = sizes[axis] * std::abs(steps[axis]);
    }
    Tensor view = permute_dims(runtime.zeros(stored, dtype), axes);
    for (int axis = 0; axis < view.ndim(); ++axis) view = slice(view, axis, {.step = steps[axis]});
    std::vector<std::uint8_t> digits(view.size());
    for (std::uint8_t& digit : digits) digit = below(10);
    copy(view, reshape(runtime.asarray(digits), sizes));
    return view;
  }

  /// The same, with some axes of size 1 or left out, so that it broadcasts to `sizes`.
  Tensor broadcastable(const Runtime& runtime, const Shape& sizes, DType dtype) {
    Shape smaller;
    for (const std::int64_t size : sizes) {
      if (!smaller.empty() || below(6) != 0) smaller.push_back(below(4) == 0 ? 1 : size);
    }
    return tensor(runtime, smaller, dtype);
  }

  std::minstd_rand generator{7};
};

/// A test that runs once for each vector target.
class OnEachTarget : public testing::TestWithParam<std::string>, protected Draws {
 protected:
  template <class T>
  [[nodiscard]] Tensor of(std::initializer_list<T> values) const {
    return runtime.asarray(values);
  }

  Runtime runtime = cpu_runtime(target_option(GetParam()));
};

/// Equal, with the same sign if zero, or both NaN.
inline bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Whether a tensor's elements are identical to `expected`, part by part.
inline testing::AssertionResult holds(const Tensor& tensor,
                                      const std::vector<std::complex<double>>& expected) {
  const auto same = [](std::complex<double> a, std::complex<double> b) {
    return identical(a.real(), b.real()) && identical(a.imag(), b.imag());
  };
  if (std::ranges::equal(tensor.to_vector<std::complex<double>>(), expected, same)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it is " << tensor;
}

inline std::string layout_of(const Tensor& x) {
  return to_string(x.dtype()) + to_string(x.shape()) + " by " + to_string(x.strides()) + " ";
}

}  // namespace tenon::test

#define TENON_ON_EACH_TARGET(Suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, testing::ValuesIn(tenon::test::runnable_targets()), \
                           [](const auto& target) { return target.param; })
