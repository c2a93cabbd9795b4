// An op plugin defined in other ops, so it runs on every backend and has gradients as it is.
#include <tenon/plugin.hpp>

using tenon::Tensor;
using tenon::TensorSpec;

TENON_PLUGIN("laplacian", "1.0.0", registry) {
  registry.op("acme.laplacian", "The five-point Laplacian of a grid whose edges wrap around.")
      .input("u")
      .dtypes(tenon::DType::float32 | tenon::DType::float64)
      .shape([](const TensorSpec& u) {
        if (u.shape.size() == 2) return u;
        throw tenon::Error(tenon::ErrorCode::shape, "needs a matrix, not " + to_string(u.shape));
      })
      // This is the fast form: one expression of shifted views of `u`. Inside a compiled function,
      // the CPU copies nothing for the rolls, and makes one pass that also takes in the caller's
      // own arithmetic, as in `copy(next, u + dt * laplacian(u))`.
      .define([](Tensor u) {
        return roll(u, {1}, 0) + roll(u, {-1}, 0) + roll(u, {1}, 1) + roll(u, {-1}, 1) - 4 * u;
      })
      .sample({.shapes = {{4, 5}}});
}
