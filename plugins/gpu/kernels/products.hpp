// A call of matmul as a batch of matrices, which either the vendor's BLAS or our kernels multiply.
#pragma once

#include "backend/gpu.hpp"
#include "kernels/products_parameters.cuh"
#include "kernels/whole_call.hpp"

namespace tenon::gpu {

struct Factor {
  Tensor tensor;
  /// In bytes, along the inner axis.
  int64 step;
  bool conjugate;
};

/// result = alpha * left @ right + beta * addend, all of one dtype. Strides are in the order of
/// Product::Operand, and the result's columns are its faster axis.
struct Multiplication {
  using Axis = Axes<4>::Axis;

  Factor left;
  Factor right;
  /// Not defined if there is none to read.
  Tensor addend;
  Coefficient alpha;
  Coefficient beta;
  int64 depth;
  Axis rows;
  Axis columns;
  Axes<4> batch;
};

/// With the call's epilogue. Returns false if the driver has no BLAS, or that cannot take it.
bool multiply_in_blas(const WholeCall& call, const Multiplication& product);

}  // namespace tenon::gpu
