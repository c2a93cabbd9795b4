// The records of the logical and bitwise ops.
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

Tensor truth(const Tensor& x) { return astype(x, DType::bool_, {.copy = false}); }

void register_logic(Registry& registry) {
  binary(registry, "logical_and", "Whether both are not zero.", {0, 2})
      .predicate()
      .define([](const Tensor& x1, const Tensor& x2) { return truth(x1) & truth(x2); });

  binary(registry, "logical_or", "Whether either is not zero.", {0, 2})
      .predicate()
      .define([](const Tensor& x1, const Tensor& x2) { return truth(x1) | truth(x2); });

  binary(registry, "logical_xor", "Whether just one is zero.", {0, 2})
      .predicate()
      .define([](const Tensor& x1, const Tensor& x2) { return truth(x1) ^ truth(x2); });

  unary(registry, "logical_not", "Whether x is zero.").predicate().define([](const Tensor& x) {
    return x == false;
  });
}

void register_bits(Registry& registry) {
  constexpr DTypeSet integral = dtypes::integer | DType::bool_;
  constexpr Domain patterns{0, 127};
  binary(registry, "bitwise_and", "The bits that both have.", patterns).dtypes(integral);

  binary(registry, "bitwise_xor", "The bits that just one has.", patterns).dtypes(integral);

  binary(registry, "bitwise_or", "The bits that either has.", patterns)
      .dtypes(integral)
      .define([](const Tensor& x1, const Tensor& x2) { return x1 ^ x2 ^ (x1 & x2); });

  unary(registry, "bitwise_invert", "The bits that x lacks.", patterns)
      .dtypes(integral)
      .define([](const Tensor& x) { return x.dtype() == DType::bool_ ? x ^ true : -x - 1; });

  binary(registry, "bitwise_left_shift",
         "x1 << x2. A shift that is negative or past the width gives 0.")
      .dtypes(dtypes::integer);

  binary(registry, "bitwise_right_shift",
         "x1 >> x2, keeping the sign. A shift that is negative or past the width leaves only that.")
      .dtypes(dtypes::integer);
}

}  // namespace

void register_bitwise(Registry& registry) {
  register_logic(registry);
  register_bits(registry);
}

}  // namespace tenon::ops
