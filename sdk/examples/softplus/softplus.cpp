// An op plugin: a function of one element gives CPU and GPU kernels for every layout.
#include <tenon/plugin.hpp>

using tenon::Tensor;

TENON_PLUGIN("acme", "1.0.0", registry) {
  registry.op("acme.softplus", "A smooth max(x, 0): log(1 + exp(beta * x)) / beta.")
      .input("x")
      .attribute("beta", 1.0)
      .promotes_to_floating()
      .dtypes(tenon::dtypes::floating)
      .scalar<float, double>([](auto x, double beta) {
        // In this form, exp cannot overflow.
        return (beta * x > 0 ? x : 0) + (std::log1p(std::exp(-std::abs(beta * x))) / beta);
      })
      .gpu_source(R"(
        template <class T>
        TENON_DEVICE T apply(T x, double beta) {
          const T scaled = T(beta) * x;
          return (scaled > 0 ? x : 0) + log1p(exp(-abs(scaled))) / T(beta);
        })")
      .gradient([](Tensor grad, Tensor x, double beta) { return grad * tenon::sigmoid(x * beta); })
      .sample({.shapes = {{3, 5}}})
      .sample({.shapes = {{7}}, .attributes = {{"beta", 2.5}}, .low = -20, .high = 20});
}
