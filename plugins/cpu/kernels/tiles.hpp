// Turns an op on single elements, or on vectors, into tile kernels. It is compiled for each target:
// include it after vector/each_target.hpp.
//
//     struct Square {
//       template <class T>
//       T operator()(T x) const { return x * x; }
//     };
//     add_tiles<Elements<Square>, dtypes::floating>(registry, "square");
//
// An op has as many inputs as its call operator takes. One that has attributes is constructed from
// a `const TenonValue*`.
#if defined(TENON_KERNELS_TILES) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_TILES
#undef TENON_KERNELS_TILES
#else
#define TENON_KERNELS_TILES
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "engine/variants.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `Op` takes single elements, and the compiler vectorises the loop where it can. The plugin is
/// built without contraction, so the vector body and the tail give the same bits.
template <class Op>
struct Elements {
  using Function = Op;
  template <class... Inputs>
  static constexpr bool takes = std::invocable<const Op&, Inputs...>;
  static constexpr TenonDTypeSet served = ~half_dtypes.bits();
  /// As for register_tile. A loop that does not say is not light.
  static constexpr bool is_light = true;

  /// An input is a pointer, or anything else with a subscript.
  template <class... Inputs>
  static void run(const Op op, void* output, std::size_t count, const Inputs... inputs) {
    auto* results = static_cast<decltype(op(inputs[0]...))*>(output);
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) results[i] = op(inputs[i]...);
  }
};

/// For an op that takes float16 and bfloat16 as they are, because it works on their bits.
template <class Op>
struct Verbatim : Elements<Op> {
  static constexpr TenonDTypeSet served = dtypes::all.bits();
};

/// For an op whose fast formula holds only where `Op::is_ordinary`. Other elements go to
/// `Op::careful`, and an element's neighbours never decide which it gets.
template <class Op>
struct Guarded : Elements<Op> {
  static constexpr bool is_light = false;

  template <class... Inputs>
  static void run(const Op op, void* output, std::size_t count, const Inputs*... inputs) {
    constexpr std::size_t block = 128;
    auto* results = static_cast<std::invoke_result_t<const Op&, Inputs...>*>(output);
    for (std::size_t begin = 0; begin < count; begin += block) {
      const std::size_t end = std::min(begin + block, count);
      unsigned exceptions = 0;
#pragma omp simd reduction(| : exceptions)
      for (std::size_t i = begin; i < end; ++i) exceptions |= Op::is_ordinary(inputs[i]...) ? 0 : 1;
      if (exceptions == 0) {
        Elements<Op>::run(op, results + begin, end - begin, (inputs + begin)...);
        continue;
      }
      for (std::size_t i = begin; i < end; ++i) {
        results[i] = Op::is_ordinary(inputs[i]...) ? op(inputs[i]...) : Op::careful(inputs[i]...);
      }
    }
  }
};

/// `Op` takes Highway's tag and vectors. The tail goes through the same function, lane by lane,
/// as do the elements before the first address to which a vector can be streamed.
template <class Op, bool streams = false>
struct Vectors {
  using Function = Op;
  template <class T, class... Others>
  static constexpr bool takes =
      std::invocable<const Op&, hn::ScalableTag<T>, hn::Vec<hn::ScalableTag<T>>,
                     hn::Vec<hn::ScalableTag<Others>>...>;
  static constexpr TenonDTypeSet served = ~half_dtypes.bits();

  template <class T, class... Others>
  static void run(const Op op, void* output, std::size_t count, const T* first,
                  const Others*... others) {
    auto* results = static_cast<T*>(output);
    const hn::ScalableTag<T> whole;
    const hn::CappedTag<T, 1> lane;
    for (std::size_t i = 0; i < count; ++i) {
      if (!streams || reinterpret_cast<std::uintptr_t>(results + i) % sizeof(Zero(whole)) == 0) {
        for (; i + Lanes(whole) <= count; i += Lanes(whole)) {
          const auto result = op(whole, LoadU(whole, first + i), LoadU(whole, others + i)...);
          if constexpr (streams) {
            Stream(result, whole, results + i);
          } else {
            StoreU(result, whole, results + i);
          }
        }
        if (i == count) return;
      }
      StoreU(op(lane, LoadU(lane, first + i), LoadU(lane, others + i)...), lane, results + i);
    }
  }
};

/// The TenonTileFunction of a loop. It gains inputs until the op takes them.
template <class Loop, class T, std::size_t... input>
TenonError* tile(void* state, const void* const* inputs, void* output, std::size_t count,
                 const TenonValue* attributes) {
  using Op = typename Loop::Function;
  if constexpr (!Loop::template takes<decltype(static_cast<void>(input), T{})...>) {
    static_assert(sizeof...(input) < 4, "the op does not take elements of this type");
    return tile<Loop, T, input..., sizeof...(input)>(state, inputs, output, count, attributes);
  } else if constexpr (std::is_empty_v<Op>) {
    Loop::run(Op{}, output, count, static_cast<const T*>(inputs[input])...);
  } else {
    Loop::run(Op(attributes), output, count, static_cast<const T*>(inputs[input])...);
  }
  return nullptr;
}

template <class Variant, std::size_t count>
Variant look_up(const std::pair<TenonTileFunction, Variant> (&table)[count],
                TenonTileFunction key) {
  for (const auto& [known, variant] : table) {
    if (known == key) return variant;
  }
  return {};
}

/// The variant of `key`, if that is the float or double tile of one of `Ops`.
template <class... Ops>
TenonTileFunction find_streaming(TenonTileFunction key) {
  static constexpr std::pair<TenonTileFunction, TenonTileFunction> table[] = {
      {tile<Vectors<Ops>, float, 0>, tile<Vectors<Ops, true>, float, 0>}...,
      {tile<Vectors<Ops>, double, 0>, tile<Vectors<Ops, true>, double, 0>}...};
  return look_up(table, key);
}

/// Registers the function that `choose.operator()<T>()` gives for each dtype in `set`. A table
/// compiles much sooner than a call for each.
template <TenonDTypeSet set, class Choose>
void add_chosen(TenonRegistry* registry, const char* op, Choose /*choose*/, bool is_light = true) {
  static constexpr auto tiles = [] {
    std::array<TenonTileFunction, all_dtypes.size()> table{};
    for_each_type<set>([&]<class T>() {
      table[static_cast<std::size_t>(dtype_of<T>)] = Choose().template operator()<T>();
    });
    return table;
  }();
  for (const DType dtype : all_dtypes) {
    const TenonTileFunction function = tiles[static_cast<std::size_t>(dtype)];
    if (function != nullptr) register_tile(registry, op, dtype, function, is_light);
  }
}

/// Registers the loop for the dtypes in `set` that it serves. Where no loop serves the 16-bit
/// floats, the runtime uses float32's.
template <class Loop, const DTypeSet& set, template <class> class View = Stored>
void add_tiles(TenonRegistry* registry, const char* op) {
  add_chosen<(set.bits() & Loop::served)>(
      registry, op, []<class T>() -> TenonTileFunction { return tile<Loop, View<T>, 0>; },
      requires { requires Loop::is_light; });
}

template <std::size_t element_size>
TenonError* copy_tile(void* /*state*/, const void* const* inputs, void* output, std::size_t count,
                      const TenonValue* /*attributes*/) {
  std::memmove(output, inputs[0], count * element_size);
  return nullptr;
}

/// Registers the op for dtypes whose elements it leaves as they are.
template <const DTypeSet& set>
void add_copies(TenonRegistry* registry, const char* op) {
  add_chosen<set.bits()>(registry, op,
                         []<class T>() -> TenonTileFunction { return copy_tile<sizeof(T)>; });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
