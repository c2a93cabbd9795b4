// Tensors to and from DLPack.
#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

// An older header lacks DLPack 1's additions, so they are declared here, as its specification has
// them.
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 0
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
struct DLManagedTensorVersioned {
  struct {
    uint32_t major;
    uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

#include <tenon/dlpack.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

constexpr DLDataType dl_float{kDLFloat, 32, 1};

TEST(DLPack, RoundTripsEveryDTypeWithoutACopy) {
  const Runtime runtime;
  for (const DType dtype : all_dtypes) {
    const Tensor x = flip(transposed(counting(runtime, {2, 3}, dtype)), 0);
    const Tensor back = from_dlpack(runtime, to_dlpack(x));
    EXPECT_EQ(back.dtype(), dtype);
    EXPECT_EQ(back.raw()->data, x.raw()->data);
    EXPECT_EQ(values(back), values(x));
  }
  EXPECT_EQ(runtime.memory_statistics().used_bytes, 0);
  EXPECT_EQ(from_dlpack(runtime, to_dlpack(runtime.empty({0, 2}))).shape(), Shape(0, 2));
  EXPECT_EQ(from_dlpack(runtime, to_dlpack(runtime.ones({}))).item<int>(), 1);
}

TEST(DLPack, TakesNullOrNegativeStridesAndByteOffsets) {
  const Runtime runtime;
  float numbers[] = {0, 1, 2, 3, 4, 5};
  std::int64_t shape[] = {2, 2};
  std::int64_t strides[] = {-1, 2};
  DLTensor tensor{numbers, {kDLCPU, 0}, 2, dl_float, shape, nullptr, 2 * sizeof(float)};
  EXPECT_EQ(values(from_dlpack(runtime, tensor)), (Numbers{2, 3, 4, 5}));
  tensor.strides = strides;
  EXPECT_EQ(values(from_dlpack(runtime, tensor)), (Numbers{2, 4, 1, 3}));
}

TEST(DLPack, CallsTheDeleterOnceAndOnlyAfterTakingOver) {
  const Runtime runtime;
  float number = 0;
  int deleted = 0;
  DLManagedTensor managed{{&number, {kDLCPU, 0}, 0, {kDLFloat, 32, 4}, nullptr, nullptr, 0},
                          &deleted,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  EXPECT_ERROR(from_dlpack(runtime, &managed), dtype, "4 lanes");
  managed.dl_tensor.dtype = dl_float;
  managed.dl_tensor.device = {kDLVulkan, 0};
  EXPECT_ERROR(from_dlpack(runtime, &managed), unsupported, "type 7");
  managed.dl_tensor.device = {kDLCUDA, 40};
  EXPECT_ERROR(from_dlpack(runtime, &managed), unavailable, "cuda:40");
  managed.dl_tensor.device = {kDLCUDAHost, 0};
  Tensor view = reshape(from_dlpack(runtime, &managed), {1});
  EXPECT_EQ(deleted, 0);
  view = {};
  EXPECT_EQ(deleted, 1);
}

TEST(DLPack, KeepsAReadOnlyTensorReadOnly) {
  const Runtime runtime;
  const float number = 3;
  const Tensor x = runtime.wrap(&number, {1});
  EXPECT_ERROR(to_dlpack(x), invalid_argument, "read-only");
  DLManagedTensorVersioned* managed = to_dlpack_versioned(x);
  managed->version.major = 2;
  EXPECT_ERROR(from_dlpack(runtime, managed), unsupported, "DLPack 2");
  managed->version.major = 1;
  EXPECT_TRUE(from_dlpack(runtime, managed).is_read_only());
  EXPECT_FALSE(from_dlpack(runtime, to_dlpack_versioned(clone(x))).is_read_only());
}

}  // namespace
}  // namespace tenon::test
