// An op plugin with a shape rule, a CPU kernel of its own, two outputs and a gradient.
#include <tenon/plugin.hpp>

using std::int64_t;
using tenon::Tensor;
using tenon::TensorSpec;

namespace {

std::array<TensorSpec, 2> moments_shape(const TensorSpec& x) {
  if (x.shape.size() != 2) {
    throw tenon::Error(tenon::ErrorCode::shape, "needs a matrix, not " + to_string(x.shape));
  }
  const TensorSpec per_column{{x.shape[1]}, x.dtype};
  return {per_column, per_column};
}

// Accessors follow the strides, so the kernel takes every layout without a copy.
const auto moments_kernel = []<class T>(tenon::Context context, Tensor x, Tensor mean,
                                        Tensor variance) {
  const auto values = x.accessor<const T, 2>();
  const auto means = mean.accessor<T, 1>();
  const auto variances = variance.accessor<T, 1>();
  const int64_t rows = values.size(0);
  const int64_t columns = values.size(1);
  auto* sums = context.scratch<double>(columns);
  auto* squares = context.scratch<double>(columns);

  // One thread sums a whole column, so the result is the same at any thread count.
  context.parallel_for(columns, 64, [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j) sums[j] = squares[j] = 0;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = begin; j < end; ++j) sums[j] += values(i, j);
    }
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = begin; j < end; ++j) {
        const double deviation = values(i, j) - (sums[j] / rows);
        squares[j] += deviation * deviation;
      }
    }
    for (int64_t j = begin; j < end; ++j) {
      means(j) = static_cast<T>(sums[j] / rows);
      variances(j) = static_cast<T>(squares[j] / rows);
    }
  });
};

// It takes `x` and the first output, so those are saved for it, and the variance is not.
Tensor moments_gradient(const std::vector<Tensor>& grads, Tensor x, Tensor mean) {
  return (grads[0] + (2 * grads[1] * (x - mean))) / x.size(0);
}

}  // namespace

TENON_PLUGIN("moments", "1.0.0", registry) {
  registry.op("acme.moments", "The mean and the variance of each column of a matrix.")
      .input("x")
      .dtypes(tenon::DType::float32 | tenon::DType::float64)
      .shape(moments_shape)
      .kernel<float, double>("cpu", moments_kernel)
      .gradient(moments_gradient)
      .sample({.shapes = {{5, 3}}})
      .sample({.shapes = {{1, 4}}});
}
