// Where a thread is in its grid, and how it works with the others of its block and its warp.
#pragma once

#include "dialect/base.cuh"

#if defined(TENON_CUDA)
// CUDA has a global function of this name, with which `using namespace tenon` would clash.
#define ballot warp_ballot
#endif

namespace tenon {

/// 32 or 64.
constexpr int warp_size = TENON_WARP_SIZE;

// A driver that is neither CUDA nor HIP defines these.
#if !defined(TENON_CUDA) && !defined(TENON_HIP)

int thread_index();
int block_size();
int64 block_index();
int64 block_count();
void barrier(int line = __builtin_LINE());
uint64 ballot(bool condition);
namespace gpu {
uint32 shuffle_word(uint32 word, int lane);
}

#else

/// Within its block.
TENON_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
TENON_DEVICE int block_size() { return static_cast<int>(blockDim.x); }
TENON_DEVICE int64 block_index() { return blockIdx.x; }
TENON_DEVICE int64 block_count() { return gridDim.x; }

/// Waits for all threads of the block, and then sees their writes. All must reach it.
TENON_DEVICE void barrier() { __syncthreads(); }

/// Bit `i` is the condition of lane `i`. All lanes of the warp must reach it.
TENON_DEVICE uint64 ballot(bool condition) {
#if defined(TENON_CUDA)
  return __ballot_sync(~0U, condition);
#else
  return __ballot(condition);
#endif
}

namespace gpu {
TENON_DEVICE uint32 shuffle_word(uint32 word, int lane) {
#if defined(TENON_CUDA)
  return __shfl_sync(~0U, word, lane);
#else
  return __shfl(word, lane);
#endif
}
}  // namespace gpu

#endif

TENON_DEVICE int lane_index() { return thread_index() % warp_size; }

/// The `value` of another lane of the warp. All lanes must reach it. It orders no memory.
template <class T>
TENON_DEVICE T shuffle(const T& value, int lane) {
  uint32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  TENON_UNROLL
  for (uint32& word : words) word = gpu::shuffle_word(word, lane);
  T result;
  memcpy(&result, words, sizeof(T));
  return result;
}

}  // namespace tenon
