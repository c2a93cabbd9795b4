// What the ops that replace part of a tensor share.
#pragma once

#include "core/dtype.hpp"
#include "ops/support.hpp"

namespace tenon::ops {

/// An update is cast as a result is into a target, and so may not be of a higher kind.
inline void check_update(DType x, DType update) {
  if (core::kind_of(update) > core::kind_of(x)) {
    fail(ErrorCode::dtype, "{} cannot hold an update of {}; convert one with astype", x, update);
  }
}

}  // namespace tenon::ops
