// The records of the comparisons, the tests of single elements, and `where`.
#include <limits>

#include "ops/mixed.hpp"

namespace tenon::ops {
namespace {

template <Tensor (*compare)(const Operand&, const Operand&, const Into&)>
OpBuilder& relation(Registry& registry, const char* name, const char* doc) {
  return binary(registry, name, doc)
      .predicate()
      .keeps_numbers()
      .define_integer_with_floating([](const Context& context, const Tensor& x1, const Tensor& x2) {
        return compare(exact_difference(x1.detach(), x2.detach()), 0, target_of(context));
      });
}

void register_relations(Registry& registry) {
  relation<equal>(registry, "equal", "x1 == x2.");

  relation<not_equal>(registry, "not_equal", "x1 != x2.")
      .define([](const Tensor& x1, const Tensor& x2) { return ~(x1 == x2); });

  relation<less>(registry, "less", "x1 < x2.").dtypes(ordered_dtypes);

  relation<less_equal>(registry, "less_equal", "x1 <= x2.")
      .dtypes(ordered_dtypes)
      .define([](const Tensor& x1, const Tensor& x2) { return (x1 < x2) | (x1 == x2); });

  relation<greater>(registry, "greater", "x1 > x2.")
      .dtypes(ordered_dtypes)
      .define([](const Tensor& x1, const Tensor& x2) { return x2 < x1; });

  relation<greater_equal>(registry, "greater_equal", "x1 >= x2.")
      .dtypes(ordered_dtypes)
      .define([](const Tensor& x1, const Tensor& x2) { return x2 <= x1; });
}

Tensor nowhere(const Tensor& x) { return x.runtime().zeros(x.shape(), DType::bool_, x.device()); }

Tensor define_isinf(const Tensor& x) {
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return is_floating(x.dtype()) ? abs(x) == std::numeric_limits<double>::infinity() : nowhere(x);
}

void register_tests(Registry& registry) {
  unary(registry, "isnan", "Whether x, or a part of it, is NaN.")
      .predicate()
      .define([](const Tensor& x) { return not_equal(x, x); });

  unary(registry, "isinf", "Whether x, or a part of it, is infinite.")
      .predicate()
      .define(define_isinf);

  unary(registry, "isfinite", "Whether x is neither infinite nor NaN.")
      .predicate()
      .define([](const Tensor& x) { return ~(isinf(x) | isnan(x)); });

  unary(registry, "signbit", "Whether the sign is negative, also that of a zero or a NaN.")
      .predicate()
      .dtypes(ordered_dtypes)
      .define([](const Tensor& x) { return (is_floating(x.dtype()) ? bits_of(x) : x) < false; });
}

Tensor define_isclose(const Tensor& x1, const Tensor& x2, double rtol, double atol,
                      bool equal_nan) {
  const DType dtype = result_type(x1.dtype(), DType::float32);
  const auto wide = [&](const Tensor& x) { return astype(x, dtype, {.copy = false}); };
  // As floats, large integers would be equal that are not.
  const Tensor distance = dtypes::integer.contains(x1.dtype())
                              ? bits_of(maximum(x1, x2) - minimum(x1, x2), DType::uint8)
                              : abs(wide(x1) - wide(x2));
  // A complex magnitude could overflow before it is scaled.
  const Tensor near = distance <= atol + abs(rtol * wide(x2));
  const Tensor close = (x1 == x2) | (near & isfinite(x1) & isfinite(x2));
  return equal_nan ? close | (isnan(x1) & isnan(x2)) : close;
}

}  // namespace

void register_comparison(Registry& registry) {
  register_relations(registry);
  register_tests(registry);

  registry.op("isclose", "Whether x1 equals x2, or |x1 - x2| <= atol + rtol * |x2| and is finite.")
      .input("x1")
      .input("x2")
      .attribute("rtol", 1e-5)
      .attribute("atol", 1e-8)
      .attribute("equal_nan", false)
      .predicate()
      .keeps_numbers()
      .define(define_isclose)
      .sample({.shapes = {{4, 5}, {5}}, .attributes = {{"atol", 1.0}}});

  registry.op("where", "x1 where the condition is true, and x2 elsewhere.")
      .input("condition", DType::bool_)
      .input("x1")
      .input("x2")
      .elementwise()
      .gradient("x1", [](const Tensor& grad,
                         const Tensor& condition) { return where(condition, grad, 0); })
      .gradient("x2", [](const Tensor& grad,
                         const Tensor& condition) { return where(condition, 0, grad); })
      .sample({.shapes = {{3, 5}, {3, 5}, {3, 5}}})
      .sample({.shapes = {{2, 1, 3}, {4, 1}, {3}}});
}

}  // namespace tenon::ops
