// The loop of the mathematical functions, real and complex.
//
// An op takes Highway's tag, and a `Vec` or `Parts` for each input. It returns a `Vec` if its
// formula holds everywhere, and else a `Guess`: the lanes where that does not hold go to
// `Op::careful`, which takes a double, or a std::complex in a wider type. An element's neighbours
// never decide which it gets.
//
// A guess may rely on fused multiply-add, so a target without that is careful throughout. A complex
// guess is made in double precision and rounded once, unless the op declares `keeps_precision`.
#if defined(TENON_KERNELS_MATH_FORMULA) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_MATH_FORMULA
#undef TENON_KERNELS_MATH_FORMULA
#else
#define TENON_KERNELS_MATH_FORMULA
#endif

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/elements.hpp"
#include "kernels/math/pairs.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The real and the imaginary parts of as many numbers as a vector has lanes.
template <class D>
using Parts = Complex<Vec<D>>;

template <class D, class Value = Vec<D>>
struct Guess {
  Value value;
  hn::Mask<D> holds;
};

template <class D>
using ComplexGuess = Guess<D, Parts<D>>;

/// Where x is zero, or so far from the limits that its fourth power is a normal double.
template <class D>
hn::Mask<D> is_moderate(D d, Vec<D> x) {
  return And(Abs(x) < Set(d, 0x1p250), Or(Abs(x) > Set(d, 0x1p-250), x == Zero(d)));
}

template <class D>
hn::Mask<D> is_moderate(D d, Parts<D> z) {
  return And(is_moderate(d, z.re), is_moderate(d, z.im));
}

/// The same, but for 0 itself.
template <class D>
hn::Mask<D> is_moderate_nonzero(D d, Parts<D> z) {
  return And(is_moderate(d, z), Abs(z.re) + Abs(z.im) > Zero(d));
}

/// How elements of type T get into registers and out of them, and to and from `careful`.
template <class T>
struct Lanewise {
  using Tag = hn::ScalableTag<T>;
  using Value = Vec<Tag>;

  static Value load(const T* elements) { return LoadU(Tag(), elements); }
  static void store(Value value, T* elements) { StoreU(value, Tag(), elements); }
  static double widened(T x) { return x; }
  static T narrowed(double x) { return static_cast<T>(x); }
};

template <class T>
struct Lanewise<Complex<T>> {
  using Tag = hn::ScalableTag<T>;
  using Value = Parts<Tag>;

  static Value load(const Complex<T>* elements) {
    Value value{Zero(Tag()), Zero(Tag())};
    LoadInterleaved2(Tag(), reinterpret_cast<const T*>(elements), value.re, value.im);
    return value;
  }
  static void store(Value value, Complex<T>* elements) {
    StoreInterleaved2(value.re, value.im, Tag(), reinterpret_cast<T*>(elements));
  }
  static std::complex<Wider<T>> widened(Complex<T> z) { return widen(z); }
  static Complex<T> narrowed(std::complex<Wider<T>> z) { return narrow<T>(z); }
};

template <class Op>
class Formula {
  template <class T, class... Others>
  using Outcome =
      std::invoke_result_t<const Op&, typename Lanewise<T>::Tag, typename Lanewise<T>::Value,
                           typename Lanewise<Others>::Value...>;

 public:
  using Function = Op;
  template <class T, class... Others>
  static constexpr bool takes = requires { typename Outcome<T, Others...>; };
  static constexpr TenonDTypeSet served = ~half_dtypes.bits();

  template <class T, class... Others>
  static void run(Op /*op*/, void* output, std::size_t count, const T* first,
                  const Others*... others) {
    using D = typename Lanewise<T>::Tag;
    using Given = Outcome<T, Others...>;
    constexpr bool is_complex = std::same_as<Given, ComplexGuess<D>>;
    constexpr bool guesses = is_complex || std::same_as<Given, Guess<D>>;
    constexpr bool widens = is_complex && !requires { Op::keeps_precision; };
    auto* results = static_cast<std::conditional_t<is_complex, T, hn::TFromD<D>>*>(output);
    if constexpr (guesses && HWY_NATIVE_FMA == 0) {
      for (std::size_t i = 0; i < count; ++i) compute_carefully(results[i], first[i], others[i]...);
    } else if constexpr (widens && std::same_as<T, Complex<float>>) {
      run_widened(results, count, first, others...);
    } else {
      run_padded<D>(results, count, first, others...);
    }
  }

 private:
  template <class Result, class... Inputs>
  static void compute_carefully(Result& result, Inputs... inputs) {
    result = Lanewise<Result>::narrowed(Op::careful(Lanewise<Inputs>::widened(inputs)...));
  }

  template <class D, class Result, class... Inputs>
  HWY_NOINLINE static void mend(Result* results, const std::uint8_t* holds,
                                const Inputs*... inputs) {
    for (std::size_t i = 0; i < Lanes(D()); ++i) {
      if ((holds[i / 8] >> (i % 8) & 1) == 0) compute_carefully(results[i], inputs[i]...);
    }
  }

  /// The one copy of the formula. `count` is a multiple of the lanes.
  template <class D, class Result, class... Inputs>
  HWY_NOINLINE HWY_FLATTEN static void run_vectors(Result* results, std::size_t count,
                                                   const Inputs*... inputs) {
    const D d;
    for (std::size_t i = 0; i < count; i += Lanes(d)) {
      const auto outcome = Op()(d, Lanewise<Inputs>::load(inputs + i)...);
      if constexpr (!requires { outcome.holds; }) {
        Lanewise<Result>::store(outcome, results + i);
      } else if (HWY_LIKELY(AllTrue(d, outcome.holds))) {
        Lanewise<Result>::store(outcome.value, results + i);
      } else {
        // The results may lie on an input, which must last until they are mended.
        std::array<Result, hn::MaxLanes(D())> some;
        std::array<std::uint8_t, 8> holds;
        Lanewise<Result>::store(outcome.value, some.data());
        StoreMaskBits(d, outcome.holds, holds.data());
        mend<D>(some.data(), holds.data(), (inputs + i)...);
        std::ranges::copy(some, results + i);
      }
    }
  }

  /// The last element repeats, so that the spare lanes are as ordinary as it is.
  template <class D, class T>
  static std::array<T, hn::MaxLanes(D())> padded(const T* elements, std::size_t count) {
    std::array<T, hn::MaxLanes(D())> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = elements[std::min(i, count - 1)];
    return all;
  }

  template <class D, class Result, class... Inputs>
  static void run_padded(Result* results, std::size_t count, const Inputs*... inputs) {
    const std::size_t rest = count % Lanes(D());
    const std::size_t whole = count - rest;
    run_vectors<D>(results, whole, inputs...);
    if (rest == 0) return;
    std::array<Result, hn::MaxLanes(D())> last;
    run_vectors<D>(last.data(), last.size(), padded<D>(inputs + whole, rest).data()...);
    std::copy_n(last.begin(), rest, results + whole);
  }

  using Block = std::array<Complex<double>, 128>;

  template <class To, class From>
  static void convert(Complex<To>* to, const Complex<From>* from, std::size_t count) {
    auto* targets = reinterpret_cast<To*>(to);
    const auto* parts = reinterpret_cast<const From*>(from);
#pragma omp simd
    for (std::size_t i = 0; i < 2 * count; ++i) targets[i] = static_cast<To>(parts[i]);
  }

  static Block widened(const Complex<float>* elements, std::size_t count) {
    Block block;
    convert(block.data(), elements, count);
    return block;
  }

  template <class... Inputs>
  static void run_widened(Complex<float>* results, std::size_t count, const Inputs*... inputs) {
    Block block;
    for (std::size_t i = 0; i < count; i += block.size()) {
      const std::size_t some = std::min(block.size(), count - i);
      run(Op(), block.data(), some, widened(inputs + i, some).data()...);
      convert(results + i, block.data(), some);
    }
  }
};

/// The complex function that is `Op` with the parts of its argument and of its result swapped, as
/// the sine is of the hyperbolic sine.
template <class Op>
struct Swapped {
  template <class D>
  ComplexGuess<D> operator()(D d, Parts<D> z) const {
    const auto [w, holds] = Op()(d, Parts<D>{z.im, z.re});
    return {{w.im, w.re}, holds};
  }

  template <class W>
  static std::complex<W> careful(std::complex<W> z) {
    const std::complex<W> w = Op::careful(std::complex<W>(z.imag(), z.real()));
    return {w.imag(), w.real()};
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
