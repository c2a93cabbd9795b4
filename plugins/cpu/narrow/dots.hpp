// Sums of four products of bytes in each 32-bit lane, by each kind of processor's instructions.
// None saturates. It is included once for each full target, after matmul/registers.hpp.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<std::uint8_t> bytes;
constexpr hn::ScalableTag<std::uint16_t> shorts;
constexpr hn::ScalableTag<std::int32_t> ints;
constexpr hn::ScalableTag<float> floats;
using Bytes = hn::Vec<decltype(bytes)>;
using Ints = hn::Vec<decltype(ints)>;
using Floats = hn::Vec<decltype(floats)>;

// Each kind has these members:
//   widest_code  the most bits that an unsigned code may have
//   add          adds the products of codes and signed activations to partial sums
//   total        the partial sums of up to a stretch, times a factor
//   start        partial sums for elements 0 and 1 of each four, and for 2 and 3

struct WideSums {
  template <int factor>
  static TENON_INLINE Ints total(Ints sums) {
    return hn::ShiftLeft<std::countr_zero(unsigned{factor})>(sums);
  }
  static constexpr std::int32_t start(int first, int second) { return first + second; }
};

#if HWY_ARCH_X86

/// Its partial sums have 16 bits. They may wrap on the way, but with codes that count from the
/// middle of their range, those of 32 elements of 5 bits or 16 of 6 bits end within 32,512.
struct PlainDots {
  static constexpr int widest_code = 6;

#if HWY_TARGET == HWY_AVX2
  static TENON_INLINE Ints add(Ints sums, Bytes codes, Ints x) {
    return pinned({_mm256_add_epi16(sums.raw, _mm256_maddubs_epi16(codes.raw, x.raw))});
  }
  template <int factor>
  static TENON_INLINE Ints total(Ints sums) {
    return {_mm256_madd_epi16(sums.raw, _mm256_set1_epi16(factor))};
  }
#else
  static TENON_INLINE Ints add(Ints sums, Bytes codes, Ints x) {
    return pinned({_mm512_add_epi16(sums.raw, _mm512_maddubs_epi16(codes.raw, x.raw))});
  }
  template <int factor>
  static TENON_INLINE Ints total(Ints sums) {
    return {_mm512_madd_epi16(sums.raw, _mm512_set1_epi16(factor))};
  }
#endif
  static constexpr std::int32_t start(int first, int second) {
    return (first & 0xFFFF) | (second << 16);
  }

 private:
  /// Else compilers regroup the additions, and keep all their terms on the stack meanwhile.
  static TENON_INLINE Ints pinned(Ints sums) {
    asm("" : "+v"(sums.raw));
    return sums;
  }
};

/// VNNI. Assembly lets it share a target, and so all other code, with processors that lack it.
struct FusedDots : WideSums {
  static constexpr int widest_code = 8;

  static TENON_INLINE Ints add(Ints sums, Bytes codes, Ints x) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(codes.raw), "x"(x.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(codes.raw), "v"(x.raw));
#endif
    return sums;
  }
};

#else

struct PlainDots : WideSums {
  static constexpr int widest_code = 7;

  static TENON_INLINE Ints add(Ints sums, Bytes codes, Ints x) {
    const int8x16_t a = vreinterpretq_s8_u8(codes.raw);
    const int8x16_t b = vreinterpretq_s8_s32(x.raw);
    return Ints(vpadalq_s16(
        sums.raw, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b))));
  }
};

// The directive holds for the rest of the file, so it must not lower what the compiler may use.
#ifdef __ARM_FEATURE_DOTPROD
#define TENON_ALLOW_DOTS ""
#else
#define TENON_ALLOW_DOTS ".arch armv8.3-a+fp16+dotprod\n"
#endif

/// Arm's dot products, in assembly for the same reason as VNNI.
struct FusedDots : WideSums {
  static constexpr int widest_code = 7;

  static TENON_INLINE Ints add(Ints sums, Bytes codes, Ints x) {
    asm(TENON_ALLOW_DOTS "sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sums.raw)
        : "w"(codes.raw), "w"(x.raw));
    return sums;
  }
};

#endif

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
