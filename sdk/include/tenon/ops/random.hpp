// Random tensors. A seed gives the same bits at any thread count and on every device.
#pragma once

#include <cstdint>
#include <optional>
#include <tenon/runtime.hpp>

namespace tenon {

/// Where a runtime's sequence of draws stands. It starts at zero in both.
struct RandomState {
  std::uint64_t seed = 0;
  /// How many tensors have been drawn from it.
  std::uint64_t draws = 0;
};

inline RandomState random_state(const Runtime& runtime) {
  RandomState state;
  check(tenon_random_state(runtime.raw(), &state.seed, &state.draws));
  return state;
}

/// Seeds the sequence, as in `{.seed = 7}`, or takes it back to an earlier state.
inline void set_random_state(const Runtime& runtime, const RandomState& state) {
  check(tenon_random_set_state(runtime.raw(), state.seed, state.draws));
}

struct RandomOptions {
  /// Gives the first draw of this seed's sequence, and leaves the runtime's as it is.
  std::optional<std::uint64_t> seed{};
  /// By default the config's.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

namespace detail {

/// An integer attribute is signed.
inline TenonValue box_seed(const RandomOptions& options) {
  return options.seed ? box(static_cast<std::int64_t>(*options.seed)) : TenonValue{};
}

template <Name name>
Tensor draw(const Runtime& runtime, const Shape& shape, const TenonAttribute& first,
            const TenonAttribute& second, const RandomOptions& options) {
  return create<name>(runtime.raw(), {{"shape", box(shape)},
                                      first,
                                      second,
                                      {"seed", box_seed(options)},
                                      {"dtype", box(options.dtype)},
                                      {"device", box(options.device)}});
}

}  // namespace detail

/// Floating numbers spread evenly from `low` up to, but without, `high`; or complex ones with such
/// parts.
inline Tensor uniform(const Runtime& runtime, const Shape& shape, double low = 0, double high = 1,
                      const RandomOptions& options = {}) {
  using detail::box;
  return detail::draw<"uniform">(runtime, shape, {"low", box(low)}, {"high", box(high)}, options);
}

/// Normally distributed numbers. The parts of a complex one share the variance.
inline Tensor normal(const Runtime& runtime, const Shape& shape, double mean = 0, double std = 1,
                     const RandomOptions& options = {}) {
  using detail::box;
  return detail::draw<"normal">(runtime, shape, {"mean", box(mean)}, {"std", box(std)}, options);
}

/// Integers spread evenly from `low` up to, but without, `high`.
inline Tensor integers(const Runtime& runtime, const Shape& shape, Scalar low, Scalar high,
                       const RandomOptions& options = {}) {
  return detail::draw<"integers">(runtime, shape, {"low", low.raw()}, {"high", high.raw()},
                                  options);
}

/// For each row along the last axis, an int64 index that is drawn with these weights. They need not
/// add up to 1. A row with a negative or non-finite one, or only zeros, gives -1.
inline Tensor categorical(const Tensor& probabilities, std::optional<std::uint64_t> seed = {}) {
  return detail::invoke<"categorical">({detail::box(probabilities)},
                                       {{"seed", detail::box_seed({.seed = seed})}});
}

/// The integers from 0 up to, but without, `n`, shuffled.
inline Tensor permutation(const Runtime& runtime, std::int64_t n,
                          const RandomOptions& options = {}) {
  using detail::box;
  return detail::create<"permutation">(runtime.raw(), {{"n", box(n)},
                                                       {"seed", detail::box_seed(options)},
                                                       {"dtype", box(options.dtype)},
                                                       {"device", box(options.device)}});
}

}  // namespace tenon
