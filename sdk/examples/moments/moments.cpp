// An op plugin with a shape rule, kernels for the CPU and for GPUs, two outputs and a gradient.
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

// A block takes 32 columns. Its 8 rows of threads share out the matrix's rows, and then add up
// their parts in a fixed order.
constexpr const char* moments_source = R"(
namespace tenon::acme {

TENON_DEVICE double column_total(double part) {
  TENON_SHARED double parts[8][32];
  const int column = thread_index() % 32;
  parts[thread_index() / 32][column] = part;
  barrier();
  double total = 0;
  for (int row = 0; row < 8; ++row) total += parts[row][column];
  barrier();  // The next call overwrites the parts.
  return total;
}

template <class T>
TENON_DEVICE void moments(Accessor<const T, 2> x, Accessor<T, 1> means, Accessor<T, 1> variances) {
  const int64 first = thread_index() / 32;
  const int64 j = block_index() * 32 + thread_index() % 32;
  // Threads past the last column read nothing, but must reach the barriers.
  const int64 rows = j < x.size(1) ? x.size(0) : 0;
  double sum = 0;
  for (int64 i = first; i < rows; i += 8) sum += x(i, j);
  const double mean = column_total(sum) / rows;
  double squares = 0;
  for (int64 i = first; i < rows; i += 8) squares += (x(i, j) - mean) * (x(i, j) - mean);
  const double variance = column_total(squares) / rows;
  if (first == 0 && j < x.size(1)) {
    means(j) = cast<T>(mean);
    variances(j) = cast<T>(variance);
  }
}

})";

const auto moments_gpu_kernel = []<class T>(tenon::Context context, Tensor x, Tensor mean,
                                            Tensor variance) {
  context.launch({.source = moments_source,
                  .function = "tenon::acme::moments<tenon::" + to_string(x.dtype()) + ">",
                  .blocks = (x.size(1) + 31) / 32,
                  .threads = 8 * 32},
                 x.accessor<const T, 2>(), mean.accessor<T, 1>(), variance.accessor<T, 1>());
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
      .kernel<float, double>("gpu", moments_gpu_kernel)
      .gradient(moments_gradient)
      .sample({.shapes = {{5, 3}}})
      .sample({.shapes = {{1, 4}}});
}
