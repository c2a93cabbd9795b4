// The ground of the dialect in which kernels are written: C++17 without any library, which NVRTC,
// hiprtc and a host compiler all take. Host code includes this for the structs that it shares with
// kernels.
#pragma once

#if defined(__CUDACC_RTC__)
#define TENON_CUDA 1
#elif defined(__HIPCC_RTC__)
#define TENON_HIP 1
#endif

#if defined(TENON_CUDA) || defined(TENON_HIP)
/// Marks each function that runs on the GPU.
#define TENON_DEVICE __device__ inline __attribute__((always_inline))
/// The same for one that is too long to be repeated for each of a thread's elements.
#define TENON_OUT_OF_LINE __device__ __attribute__((noinline))
/// Marks a variable that the threads of a block share. It has no initialiser.
#define TENON_SHARED __shared__
/// Unrolls the loop that follows.
#define TENON_UNROLL _Pragma("unroll")
#define TENON_NO_UNROLL _Pragma("unroll 1")
#else
#define TENON_DEVICE inline
#define TENON_OUT_OF_LINE
#define TENON_SHARED static
#define TENON_UNROLL
#define TENON_NO_UNROLL
#endif

namespace tenon {

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long;

namespace gpu {

/// The first index that a kernel found out of range. It lies in the host's memory.
struct IndexFault {
  /// One thread claims the record and completes it. The host clears it.
  static constexpr int32 clear = 0, claimed = 1, complete = 2;

  int32 state;
  int32 is_unsigned;
  int64 index;
  int64 axis;
  int64 axis_size;
};

}  // namespace gpu
}  // namespace tenon
