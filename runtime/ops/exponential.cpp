// The records of exponentials, logarithms and powers.
#include "ops/support.hpp"

namespace tenon::ops {

void register_exponential(Registry& registry) {
  unary(registry, "exp", "e to the power of x.")
      .floating()
      .gradient([](const Tensor& grad, Unused, const Tensor& y) { return grad * conjugate(y); });

  unary(registry, "tanh", "The hyperbolic tangent.")
      .floating()
      .gradient([](const Tensor& grad, Unused, const Tensor& y) {
        return grad * conjugate(1 - (y * y));
      });
}

}  // namespace tenon::ops
