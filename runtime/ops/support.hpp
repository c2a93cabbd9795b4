// What the records of several families of ops share.
#pragma once

#include <tenon/c/compile.h>

#include <cmath>
#include <tenon/cast.hpp>
#include <tenon/dtype_info.hpp>
#include <tenon/gradient.hpp>
#include <tenon/ops.hpp>
#include <tenon/plugin/arguments.hpp>
#include <tenon/plugin/registry.hpp>

#include "core/error.hpp"
#include "ops/builtins.hpp"
#include "ops/transforms.hpp"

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

/// Whether a definition's ops are bound for a plan on the host, where a concatenation is not made
/// until it must be, and so is better than writing into a new tensor.
inline bool is_planned(const Tensor& x) { return tenon_is_capturing() != 0 && x.device() == Cpu{}; }

inline Tensor zeros_beside(const Tensor& other, const Shape& shape) {
  return other.runtime().zeros(shape, other.dtype(), other.device());
}

/// The config's dtype for numbers of a kind from TENON_KIND_BOOL to TENON_KIND_COMPLEX.
inline DType default_dtype(const Context& context, TenonKind kind) {
  return DType{tenon_runtime_default_dtype(context.raw()->runtime, kind)};
}

/// The int64 indices of one of x's axes, on its device, in a shape that broadcasts along the
/// others.
Tensor indices_along(const Tensor& x, std::int64_t axis);

/// Which of `choices` the text attribute `name` is. Any other is an error.
std::size_t choice_of(const char* name, std::string_view given,
                      std::initializer_list<const char*> choices);

/// Declares the attributes that choose a slice.
inline OpBuilder& slice_attributes(OpBuilder& op) {
  return op.attribute("axis", 0).attribute<Bound>("start").attribute<Bound>("stop").attribute(
      "step", 1);
}

}  // namespace tenon::ops
