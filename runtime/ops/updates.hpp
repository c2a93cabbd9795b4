// What the ops that replace part of a tensor share.
#pragma once

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "ops/support.hpp"

namespace tenon::ops {

/// An update is cast as a result is into a target, and so may not be of a higher kind.
inline void check_update(DType x, DType update) {
  if (core::kind_of(update) > core::kind_of(x)) {
    fail(ErrorCode::dtype, "{} cannot hold an update of {}; convert one with astype", x, update);
  }
}

/// Whether a definition's one target is `x`, so that the rest of that need not be copied.
inline bool lies_on_target(const Tensor& x, const Context& context) {
  const TenonCall& call = *context.raw();
  return call.output_count == 1 && DType{call.outputs[0]->dtype} == x.dtype() &&
         core::coincide(*call.outputs[0], *x.raw());
}

}  // namespace tenon::ops
