// A plugin with its own compiled code: a CUDA kernel for the op of sdk/examples/laplacian.
#include <cuda.h>

#include <tenon/plugin.hpp>

using std::int64_t;
using tenon::Accessor;
using tenon::Tensor;

namespace {

template <class T>
__global__ void laplacian(Accessor<const T, 2> u, Accessor<T, 2> result) {
  const int64_t rows = u.size(0);
  const int64_t columns = u.size(1);
  const int64_t j = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (j >= columns) return;
  const int64_t left = j > 0 ? j - 1 : columns - 1;
  const int64_t right = j + 1 < columns ? j + 1 : 0;
  for (int64_t i = blockIdx.y; i < rows; i += gridDim.y) {
    const int64_t above = i > 0 ? i - 1 : rows - 1;
    const int64_t below = i + 1 < rows ? i + 1 : 0;
    result(i, j) = u(above, j) + u(below, j) + u(i, left) + u(i, right) - 4 * u(i, j);
  }
}

void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  throw tenon::Error(tenon::ErrorCode::device, "CUDA error " + std::to_string(status));
}

// Tenon's memory and streams belong to the device's primary context, but a kernel is called with
// whatever context the host has left current. cudaSetDevice could not put that one back.
class PrimaryContext {
 public:
  explicit PrimaryContext(int index) {
    CUcontext context = nullptr;
    check(cuDeviceGet(&device_, index));
    check(cuDevicePrimaryCtxRetain(&context, device_));
    const CUresult status = cuCtxPushCurrent(context);
    if (status != CUDA_SUCCESS) cuDevicePrimaryCtxRelease(device_);
    check(status);
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() {
    CUcontext context = nullptr;
    cuCtxPopCurrent(&context);
    cuDevicePrimaryCtxRelease(device_);
  }

 private:
  CUdevice device_ = 0;
};

template <class T>
void queue_laplacian(tenon::Context context, Tensor u, Tensor result) {
  if (u.size() == 0) return;
  const PrimaryContext current(context.device().index());
  const dim3 blocks((u.size(1) + 255) / 256, u.size(0) < 1024 ? u.size(0) : 1024);
  const auto stream = static_cast<cudaStream_t>(context.stream());
  laplacian<T><<<blocks, 256, 0, stream>>>(u.accessor<const T, 2>(), result.accessor<T, 2>());
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    throw tenon::Error(tenon::ErrorCode::device, cudaGetErrorString(status));
  }
}

}  // namespace

TENON_PLUGIN("laplacian_cuda", "1.0.0", registry) {
  using tenon::DType;
  registry.kernel("acme.laplacian", "cuda", queue_laplacian<float>, {.dtypes = DType::float32});
  registry.kernel("acme.laplacian", "cuda", queue_laplacian<double>, {.dtypes = DType::float64});
}
