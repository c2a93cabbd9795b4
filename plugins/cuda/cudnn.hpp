// Convolution and attention in cuDNN.
#pragma once

#include <memory>

#include "api.hpp"

namespace tenon::cuda {

/// Serves one device, whose context must be current for each call and for the destructor. Any
/// thread may use it.
class Dnn {
 public:
  virtual ~Dnn() = default;

  /// As in Driver.
  virtual bool correlate(CUstream stream, const gpu::Correlation& job,
                         const gpu::Scratch& scratch) = 0;
  virtual bool attend(CUstream stream, const gpu::PlainAttention& job,
                      const gpu::Scratch& scratch) = 0;
};

#ifdef TENON_CUDA_HAS_CUDNN
/// With `tf32`, float32 may use the matrix cores.
std::unique_ptr<Dnn> make_dnn(support::Library cudnn, int device, bool tf32);
#else
inline std::unique_ptr<Dnn> make_dnn(support::Library /*cudnn*/, int /*device*/, bool /*tf32*/) {
  throw Error(ErrorCode::unavailable, "this plugin was built without its headers");
}
#endif

}  // namespace tenon::cuda
