// Matrix products in rocBLAS.
#pragma once

#include <memory>

#include "api.hpp"
#include "backend/driver.hpp"

namespace tenon::rocm {

/// Serves one device, which must be current for each call and for the destructor. Any thread may
/// use it.
class Blas {
 public:
  virtual ~Blas() = default;

  /// As Driver::gemm.
  virtual bool gemm(gpu::Queue queue, const gpu::Gemm& product) = 0;
};

/// The one that goes with this HIP runtime.
support::Library open_rocblas(const support::LibraryOption& option, const support::Library& hip,
                              int hip_major);
std::string rocblas_version(const support::Library& rocblas);
/// Null if the library has no code for the device.
std::unique_ptr<Blas> make_blas(gpu::Driver& driver, support::Library rocblas, int device);

}  // namespace tenon::rocm
