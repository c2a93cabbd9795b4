// What the records of several families of ops share.
#pragma once

#include <tenon/plugin.hpp>

#include "core/error.hpp"
#include "ops/builtins.hpp"

namespace tenon::ops {

using core::fail;
using Bound = std::optional<std::int64_t>;

/// The gradient rule of an op that passes its input on. The runtime undoes any broadcast, cast or
/// move between devices.
inline Tensor pass_on(const Tensor& grad) { return grad; }

inline bool is_complex(DType dtype) { return dtypes::complex.contains(dtype); }

/// `conj`, without its copy of a real tensor. A holomorphic f has the gradient grad * conj(f').
inline Tensor conjugate(const Tensor& x) { return is_complex(x.dtype()) ? conj(x) : x; }

/// The range of a sample's values, which stays clear of the op's poles and cuts.
struct Domain {
  double low;
  double high;
};

/// Starts an elementwise op of `x`, with a sample.
OpBuilder& unary(Registry& registry, const char* name, const char* doc, Domain domain = {-2, 2});
/// Starts an elementwise op of `x1` and `x2`, with samples.
OpBuilder& binary(Registry& registry, const char* name, const char* doc, Domain domain = {1, 4});

inline Tensor zeros_beside(const Tensor& other, const Shape& shape) {
  return other.runtime().zeros(shape, other.dtype(), other.device());
}

/// Declares the attributes that choose a slice.
inline OpBuilder& slice_attributes(OpBuilder& op) {
  return op.attribute("axis", 0).attribute<Bound>("start").attribute<Bound>("stop").attribute(
      "step", 1);
}

}  // namespace tenon::ops
