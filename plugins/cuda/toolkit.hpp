// What the kernels that run in NVIDIA's libraries see of the driver.
#pragma once

#include <tenon/dtype_info.hpp>

#include "cublas.hpp"
#include "cufft.hpp"
#include "cusolver.hpp"

namespace tenon::cuda {

class Toolkit : public gpu::Driver {
 public:
  /// The libraries work in the current context, so each call of theirs needs this.
  [[nodiscard]] virtual Scope enter(int device) = 0;

  /// Each opens its library at the first use. It is null if the machine has none, or once the
  /// process is exiting.
  [[nodiscard]] virtual Blas* blas(int device) = 0;
  [[nodiscard]] virtual Solver* solver(int device) = 0;
  [[nodiscard]] virtual Fft* fft(int device) = 0;
};

/// Of the CUDA plugin's own backend.
inline Toolkit& toolkit_of(const gpu::Gpu& gpu) { return static_cast<Toolkit&>(gpu.driver()); }

/// Of a call's first input and output. A library's use is checked in it.
inline DType wider_dtype(const TenonCall& call) {
  return result_type(DType{call.inputs[0]->dtype}, DType{call.outputs[0]->dtype});
}

void register_fourier(const gpu::Registration& registration);
void register_linalg(const gpu::Registration& registration);

}  // namespace tenon::cuda
