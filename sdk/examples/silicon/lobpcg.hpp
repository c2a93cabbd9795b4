// LOBPCG: the lowest eigenpairs of a Hermitian operator that is known only by its action.
#pragma once

#include <functional>
#include <tenon/tenon.hpp>

namespace silicon {

/// Acts on each column of a matrix.
using Operator = std::function<tenon::Tensor(const tenon::Tensor&)>;

struct LobpcgOptions {
  /// How many pairs are wanted. Further columns of the guess speed up the last of them.
  std::int64_t count = 1;
  /// For the length of each residual. An eigenvalue's error is about its square.
  double tolerance = 1e-5;
  int max_iterations = 200;
};

/// `precondition` is a cheap likeness of the inverse of `apply`. Throws if it does not converge.
tenon::EigResult lobpcg(const Operator& apply, const Operator& precondition,
                        const tenon::Tensor& guess, const LobpcgOptions& options);

}  // namespace silicon
