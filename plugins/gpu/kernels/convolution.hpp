// A call of convolution, which either the vendor's library or our kernels carry out.
#pragma once

#include "kernels/windows.hpp"

namespace tenon::gpu {

/// The tensors have the op's axes, and one dtype. None is empty, and the result is contiguous.
struct ConvolutionCall {
  Tensor x;
  Tensor weight;
  /// Not defined if there is none.
  Tensor bias;
  Tensor result;
  CallWindows windows;
};

/// With the call's epilogue. Returns false if the driver has no library that takes it.
bool convolve_in_library(const WholeCall& call, const ConvolutionCall& convolution);

}  // namespace tenon::gpu
