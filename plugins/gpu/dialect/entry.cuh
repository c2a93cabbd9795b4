// What the generated entry point needs to call a kernel's function. Its one parameter holds all the
// arguments, so that a driver launches every kernel alike.
#pragma once

#include "dialect/base.cuh"

// The bound keeps the compiler from taking more registers than a block of that size can have. Told
// no number of blocks, NVIDIA's also spills a few registers where that lets more blocks run at
// once.
#if defined(TENON_CUDA) && defined(TENON_NEVER_SPILLS)
#define TENON_BOUNDS(threads) __launch_bounds__(threads, 1)
#else
#define TENON_BOUNDS(threads) __launch_bounds__(threads)
#endif

#if defined(TENON_CUDA) && __CUDA_ARCH__ >= 700
// A grid constant is read where it lies. Other parameters are copied once their address is taken.
#define TENON_ENTRY(threads, parameter) \
  extern "C" __global__ void TENON_BOUNDS(threads) tenon_entry(const __grid_constant__ parameter)
#elif defined(TENON_CUDA) || defined(TENON_HIP)
#define TENON_ENTRY(threads, parameter) \
  extern "C" __global__ void TENON_BOUNDS(threads) tenon_entry(const parameter)
#else
#define TENON_ENTRY(threads, parameter) \
  extern "C" __attribute__((visibility("default"))) void tenon_entry(const parameter)
#endif

namespace tenon::gpu {

/// Values that each start at a multiple of 16 bytes. The last one stops at `end`.
template <class... Types>
struct alignas(16) Slots {
  static constexpr uint64 count = 0;
  static constexpr uint64 end = 0;
};

template <class Last>
struct alignas(16) Slots<Last> {
  static constexpr uint64 count = 1;
  static constexpr uint64 end = sizeof(Last);
  Last first;
};

template <class First, class Second, class... Others>
struct Slots<First, Second, Others...> {
  static constexpr uint64 count = 2 + sizeof...(Others);
  static constexpr uint64 end = sizeof(Slots<First>) + Slots<Second, Others...>::end;
  First first;
  Slots<Second, Others...> rest;
};

/// Whether `bytes` are those of the slots, with or without the padding of the last.
template <class Arguments, uint64 bytes>
constexpr bool fills = alignof(Arguments) == 16 &&
                       (bytes == Arguments::end || bytes == (Arguments::end + 15) / 16 * 16);

template <class Parameter>
struct Stored {
  using Type = Parameter;
};
template <class T>
struct Stored<const T&> : Stored<T> {};

template <class Function>
struct Signature;
template <class... Parameters>
struct Signature<void(Parameters...)> {
  using Arguments = Slots<typename Stored<Parameters>::Type...>;
};
template <class... Parameters>
struct Signature<void(Parameters...) noexcept> : Signature<void(Parameters...)> {};

template <class Function>
using ArgumentsOf = typename Signature<Function>::Arguments;

/// Calls `function` with the values that have been taken, and then those in the slots.
template <auto function, class Arguments, class... Taken>
TENON_DEVICE void unpack(const Arguments& slots, const Taken&... taken) {
  if constexpr (Arguments::count == 0) {
    function();
  } else if constexpr (Arguments::count == 1) {
    function(taken..., slots.first);
  } else {
    gpu::unpack<function>(slots.rest, taken..., slots.first);
  }
}

}  // namespace tenon::gpu
