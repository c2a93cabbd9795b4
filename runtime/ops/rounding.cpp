// The records of rounding to whole numbers.
#include "ops/elements.hpp"

namespace tenon::ops {
namespace {

Tensor define_round(const Tensor& x) {
  if (is_complex(x.dtype())) return with_parts(x, round(real(x)), round(imag(x)));
  if (!is_floating(x.dtype())) return clone(x);
  // Only a magnitude's fraction is sure to be exact.
  const Tensor magnitude = abs(x);
  const Tensor below = floor(magnitude);
  const Tensor fraction = magnitude - below;
  const Tensor is_odd = floor(below / 2) * 2 != below;
  return copysign(below + ((fraction > 0.5) | ((fraction == 0.5) & is_odd)), x);
}

}  // namespace

void register_rounding(Registry& registry) {
  unary(registry, "floor", "Rounds down.").dtypes(real_dtypes).gradient(flat);

  unary(registry, "ceil", "Rounds up.")
      .dtypes(real_dtypes)
      .define([](const Tensor& x) { return -floor(-x); })
      .gradient(flat);

  unary(registry, "trunc", "Rounds towards zero.")
      .dtypes(real_dtypes)
      .define([](const Tensor& x) { return where(x < 0, ceil(x), floor(x)); })
      .gradient(flat);

  unary(registry, "round", "Rounds to the nearest, and a tie to the even one.")
      .dtypes(dtypes::numeric)
      .define(define_round)
      .gradient(flat);
}

}  // namespace tenon::ops
