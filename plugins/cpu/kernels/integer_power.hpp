// pow for integers, as a loop for add_tiles. It is compiled for each target: include it after
// vector/each_target.hpp.
#if defined(TENON_KERNELS_INTEGER_POWER) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_INTEGER_POWER
#undef TENON_KERNELS_INTEGER_POWER
#else
#define TENON_KERNELS_INTEGER_POWER
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <tenon/dtype.hpp>
#include <type_traits>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Squares and multiplies a block at a time, from the highest bit of any of its exponents down. A
/// negative power is truncated: it is 0 unless the base is 1 or -1.
struct IntegerPower {
  using Function = IntegerPower;
  template <class... Inputs>
  static constexpr bool takes = sizeof...(Inputs) == 2;
  static constexpr TenonDTypeSet served = dtypes::integer.bits();

  template <class T>
  static void run(IntegerPower /*op*/, void* output, std::size_t count, const T* bases,
                  const T* exponents) {
    constexpr std::size_t block = 4096 / sizeof(T);
    for (std::size_t i = 0; i < count; i += block) {
      const std::size_t some = std::min(block, count - i);
      std::array<std::make_unsigned_t<T>, block> partial;
      raise(static_cast<std::make_unsigned_t<T>*>(output) + i, partial.data(), some, bases + i,
            exponents + i);
    }
  }

 private:
  /// Only the last pass writes the results, which may lie on an input.
  template <class U, class T>
  static void raise(U* results, U* partial, std::size_t count, const T* bases, const T* exponents) {
    // Promoted to int, a product could overflow.
    using Product = std::common_type_t<U, unsigned>;
    U any = 0;
    U every = std::numeric_limits<U>::max();
#pragma omp simd reduction(| : any) reduction(& : every)
    for (std::size_t i = 0; i < count; ++i) {
      any |= static_cast<U>(exponents[i]);
      every &= static_cast<U>(exponents[i]);
    }
    if (any == 2 && every == 2) {
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i)
        results[i] = static_cast<Product>(bases[i]) * static_cast<U>(bases[i]);
      return;
    }
    std::fill_n(partial, count, 1);
    for (U bit = std::bit_floor<U>(any | 1U); bit != 0; bit /= 2) {
      U* next = bit == 1 ? results : partial;
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) {
        const auto base = static_cast<U>(bases[i]);
        const bool vanishes = std::cmp_less(exponents[i], 0) && static_cast<U>(base + 1U) > 2;
        const U factor = (static_cast<U>(exponents[i]) & bit) != 0 ? base : U{1};
        next[i] = vanishes ? 0 : static_cast<U>(Product{partial[i]} * partial[i] * factor);
      }
    }
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
