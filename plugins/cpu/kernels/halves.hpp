// A loop that gives float16 and bfloat16 tile kernels of their own, which convert in registers. The
// runtime's way, casts around the float32 kernel, gives the same results in three more passes. It
// is compiled for each target: include it after vector/each_target.hpp.
#if defined(TENON_KERNELS_HALVES) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_HALVES
#undef TENON_KERNELS_HALVES
#else
#define TENON_KERNELS_HALVES
#endif

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/elements.hpp"
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `Op` takes vectors of floats, with or without Highway's tag before them.
template <class Op>
class Halves {
  using Floats = hn::ScalableTag<float>;
  template <class>
  using Vector = hn::Vec<Floats>;

 public:
  using Function = Op;
  template <class... Inputs>
  static constexpr bool takes = std::invocable<const Op&, Vector<Inputs>...> ||
                                std::invocable<const Op&, Floats, Vector<Inputs>...>;
  /// Elsewhere, Highway's conversions do not round to nearest.
  static constexpr TenonDTypeSet served = TENON_IS_FULL_TARGET ? half_dtypes.bits() : 0;

  template <class T, class... Others>
  static void run(const Op op, void* output, std::size_t count, const T* first,
                  const Others*... others) {
    auto* results = static_cast<T*>(output);
    std::size_t i = 0;
    for (; i + width <= count; i += width) step(op, results + i, first + i, (others + i)...);
    if (i == count) return;
    std::array<T, width> last;
    step(op, last.data(), padded(first + i, count - i).data(),
         padded(others + i, count - i).data()...);
    std::copy_n(last.begin(), count - i, results + i);
  }

 private:
  using Words = hn::RebindToUnsigned<Floats>;
  using Shorts = hn::Rebind<std::uint16_t, Floats>;
  using Binary16 = hn::Rebind<hwy::float16_t, Floats>;
  using Pairs = hn::ScalableTag<std::uint16_t>;

  /// The elements in one step: two vectors of floats.
  static constexpr std::size_t width = 2 * hn::MaxLanes(Floats());

  template <class T>
  static std::array<T, width> padded(const T* elements, std::size_t count) {
    std::array<T, width> all{};
    std::copy_n(elements, count, all.begin());
    return all;
  }

  template <class... Vectors>
  static HWY_INLINE auto apply(const Op& op, Vectors... inputs) {
    if constexpr (std::invocable<const Op&, Vectors...>) {
      return op(inputs...);
    } else {
      return op(Floats(), inputs...);
    }
  }

  template <class... Inputs>
  static HWY_INLINE void step(const Op& op, float16* results, const Inputs*... inputs) {
#pragma GCC unroll 2
    for (std::size_t i = 0; i < width; i += width / 2) {
      const auto result =
          apply(op, PromoteTo(Floats(), BitCast(Binary16(), LoadU(Shorts(), &inputs[i].bits)))...);
      StoreU(BitCast(Shorts(), DemoteTo(Binary16(), result)), Shorts(), &results[i].bits);
    }
  }

  /// A word holds two elements, each a shift or a mask away from its float, so no lane moves.
  template <class... Inputs>
  static HWY_INLINE void step(const Op& op, bfloat16* results, const Inputs*... inputs) {
    const auto upper = Set(Words(), 0xFFFF0000);
    const auto even = apply(op, BitCast(Floats(), hn::ShiftLeft<16>(words(inputs)))...);
    const auto odd = apply(op, BitCast(Floats(), And(words(inputs), upper))...);
    const auto both = OrAnd(hn::ShiftRight<16>(rounded(even)), rounded(odd), upper);
    StoreU(BitCast(Pairs(), both), Pairs(), &results->bits);
  }

  static HWY_INLINE hn::Vec<Words> words(const bfloat16* elements) {
    return BitCast(Words(), LoadU(Pairs(), &elements->bits));
  }

  /// Rounds the upper half to nearest even. A NaN is an input's or the default one, so its lower
  /// half is zero, and nothing carries.
  static HWY_INLINE hn::Vec<Words> rounded(hn::Vec<Floats> v) {
    const auto bits = BitCast(Words(), v);
    return bits + Set(Words(), 0x7FFF) + And(hn::ShiftRight<16>(bits), Set(Words(), 1));
  }
};

/// Lets an op on single floats take vectors. The compiler keeps the lanes in a register.
template <class Op>
struct OnLanes {
  template <class V, std::same_as<V>... Others>
    requires std::invocable<const Op&, float, decltype(GetLane(std::declval<Others>()))...>
  HWY_INLINE V operator()(V first, Others... others) const {
    const hn::DFromV<V> d;
    using Lanes = std::array<float, hn::MaxLanes(d)>;
    const auto spill = [&](V v) {
      Lanes lanes;
      StoreU(v, d, lanes.data());
      return lanes;
    };
    Lanes results;
    Elements<Op>::run(Op{}, results.data(), results.size(), spill(first).data(),
                      spill(others).data()...);
    return LoadU(d, results.data());
  }
};

/// `Halves` for a light op on single floats.
template <class Op>
struct HalfElements : Halves<OnLanes<Op>> {
  static constexpr bool is_light = true;
};

/// Registers a light op on single elements, and for the 16-bit floats converts in registers.
template <class Op, const DTypeSet& set, template <class> class View = Stored>
void add_elements(TenonRegistry* registry, const char* op) {
  add_tiles<Elements<Op>, set, View>(registry, op);
  add_tiles<HalfElements<Op>, set>(registry, op);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
