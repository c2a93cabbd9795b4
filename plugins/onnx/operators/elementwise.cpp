// Arithmetic, comparisons, logic and casts.
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

/// Where a division that rounds down leaves something, and so differs from one that truncates.
Tensor rounds_away(const Tensor& a, const Tensor& b, const Tensor& rest) {
  return (rest != 0) & ((a ^ b) < 0);
}

Tensor quotient(const Call& c) {
  const Tensor a = c[0];
  const Tensor b = c[1];
  if (!dtypes::integer.contains(a.dtype())) return a / b;
  const Tensor lower = floor_divide(a, b);
  return where(rounds_away(a, b, remainder(a, b)), lower + 1, lower);
}

Tensor modulo(const Call& c) {
  const Tensor a = c[0];
  const Tensor b = c[1];
  if (!c.flag("fmod")) return remainder(a, b);
  if (!dtypes::integer.contains(a.dtype())) return copysign(remainder(abs(a), abs(b)), a);
  const Tensor rest = remainder(a, b);
  return where(rounds_away(a, b, rest), rest - b, rest);
}

Tensor power(const Call& c) {
  const Tensor x = c[0];
  const auto exponent = c.unmoved(1).ndim() <= x.ndim() ? c.known_number(1) : std::nullopt;
  if (exponent == 2) return square(x);
  if (exponent == 3) return square(x) * x;
  const bool is_whole = dtypes::integer.contains(c.unmoved(1).dtype());
  if (!dtypes::integer.contains(x.dtype())) return converted(pow(x, c[1]), x.dtype());
  if (is_whole) return pow(x, converted(c[1], x.dtype()));
  return converted(pow(converted(x, DType::float64), c[1]), x.dtype());
}

template <Tensor (*combine)(const Operand&, const Operand&, const Into&)>
Tensor combine_all(const Call& c) {
  Tensor total = c[0];
  for (std::size_t i = 1; i < c.input_count(); ++i) total = combine(total, c[i], {});
  return total;
}

Tensor clipped(const Call& c) {
  const Tensor x = c[0];
  const auto bound = [&](std::size_t input, Text name) {
    return c.find(name) != nullptr ? c.full({}, c.real(name), x.dtype()) : c.optional(input);
  };
  const Tensor low = bound(1, "min");
  const Tensor high = bound(2, "max");
  if (low.defined()) return high.defined() ? clip(x, low, high) : maximum(x, low);
  return high.defined() ? minimum(x, high) : x;
}

Tensor is_infinite(const Call& c) {
  const Tensor x = c[0];
  return isinf(x) & where(x > 0, c.flag("detect_positive", true), c.flag("detect_negative", true));
}

Tensor bit_cast(const Call& c) {
  require(size_of(c.dtype("to")) == size_of(c[0].dtype()), "the two types must have one size");
  return reinterpret(c[0], c.dtype("to"));
}

}  // namespace

void add_elementwise(Table& table) {
  table.add("Abs", "abs");
  table.add("Acos", "acos");
  table.add("Acosh", "acosh");
  table.add("Add", "add");
  table.add("And", "logical_and");
  table.add("Asin", "asin");
  table.add("Asinh", "asinh");
  table.add("Atan", "atan");
  table.add("Atanh", "atanh");
  table.add("BitwiseAnd", "bitwise_and");
  table.add("BitwiseNot", "bitwise_invert");
  table.add("BitwiseOr", "bitwise_or");
  table.add("BitwiseXor", "bitwise_xor");
  table.add("Ceil", "ceil");
  table.add("Cos", "cos");
  table.add("Cosh", "cosh");
  table.add("Equal", "equal");
  table.add("Exp", "exp");
  table.add("Expm1", "expm1");
  table.add("Floor", "floor");
  table.add("Greater", "greater");
  table.add("GreaterOrEqual", "greater_equal");
  table.add("IsNaN", "isnan");
  table.add("Less", "less");
  table.add("LessOrEqual", "less_equal");
  table.add("Log", "log");
  table.add("Log1p", "log1p");
  table.add("Mul", "multiply");
  table.add("Neg", "negative");
  table.add("Not", "logical_not");
  table.add("Or", "logical_or");
  table.add("Reciprocal", "reciprocal");
  table.add("Round", "round");
  table.add("Sign", "sign");
  table.add("Sin", "sin");
  table.add("Sinh", "sinh");
  table.add("Sqrt", "sqrt");
  table.add("Sub", "subtract");
  table.add("Tan", "tan");
  table.add("Tanh", "tanh");
  table.add("Where", "where");
  table.add("Xor", "logical_xor");

  table.add("BitCast", bit_cast, {.type_attribute = "to"});
  table.add("BitShift", [](const Call& c) {
    return c.choice("direction", {"LEFT", "RIGHT"}) == 0 ? c[0] << c[1] : c[0] >> c[1];
  });
  table.add("Cast", [](const Call& c) { return converted(c[0], c.dtype("to")); },
            {.type_attribute = "to"});
  table.add("CastLike",
            [](const Call& c) { return converted(c.unmoved(0), c.unmoved(1).dtype()); });
  table.add("Clip", clipped, {.settings = {1, 2}});
  table.add("Div", quotient);
  table.add("Erf", [](const Call& c) { return converted(erf(c[0]), c[0].dtype()); });
  table.add("IsInf", is_infinite);
  table.add("Max", combine_all<maximum>);
  table.add("Mean", [](const Call& c) { return combine_all<add>(c) / c.input_count(); });
  table.add("Min", combine_all<minimum>);
  table.add("Mod", modulo);
  table.add("Pow", power, {.settings = {1}});
  table.add("Sum", combine_all<add>);
}

}  // namespace tenon::onnx
