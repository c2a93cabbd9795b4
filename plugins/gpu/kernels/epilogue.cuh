// Elementwise work that a kernel applies to each element of its result before it stores that.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// An Epilogue is a kernel's second parameter. It takes an element and its row-major number.
struct NoEpilogue {
  uint64 unused;

  template <class T>
  TENON_DEVICE T operator()(T value, int64 /*element*/) const {
    return value;
  }
};

}  // namespace tenon::gpu
