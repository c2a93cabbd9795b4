// Loops that are unrolled for certain, so that an array of vectors stays in registers.
#pragma once

#include <utility>

#ifdef __OPTIMIZE__
#define TENON_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))
#else
#define TENON_INLINE_LAMBDA HWY_ATTR
#endif

/// A loop whose index `i` is a constant in its body.
#define TENON_EACH(i, count, ...)                                                     \
  [&]<int... each_##i>(std::integer_sequence<int, each_##i...>) TENON_INLINE_LAMBDA { \
    const auto body_##i = [&]<int i>() TENON_INLINE_LAMBDA { __VA_ARGS__ };           \
    (body_##i.template operator()<each_##i>(), ...);                                  \
  }                                                                                   \
  (std::make_integer_sequence<int, count>{})
