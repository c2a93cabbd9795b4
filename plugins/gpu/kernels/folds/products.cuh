// The fold of prod.
#pragma once

#include "kernels/folds/batch.cuh"
#include "kernels/folds/scaled.cuh"

namespace tenon::gpu {

template <class In, class Out>
struct Product {
  using Element = In;
  using Result = Out;
  using State = PartialProduct<Out>;

  static TENON_DEVICE State identity() { return State(Wide<Out>(1)); }

  template <class Terms>
  static TENON_DEVICE State add(State product, const Terms& batch, const FoldSettings&) {
    const auto lift = [](In x, int) { return State(cast<Wide<Out>>(cast<Out>(x))); };
    return product * batch.fold(lift, [](State a, State b) { return a * b; });
  }

  static TENON_DEVICE State merge(State a, State b) { return a * b; }

  static TENON_DEVICE Out finish(State product, const FoldSettings&) {
    return cast<Out>(static_cast<Wide<Out>>(product));
  }
};

}  // namespace tenon::gpu
