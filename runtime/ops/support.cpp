// What the records of several families of ops share.
#include "ops/support.hpp"

#include "core/names.hpp"

namespace tenon::ops {

OpBuilder& unary(Registry& registry, const char* name, const char* doc, Domain domain) {
  return registry.op(name, doc).input("x").elementwise().sample(
      {.shapes = {{3, 5}}, .low = domain.low, .high = domain.high});
}

OpBuilder& binary(Registry& registry, const char* name, const char* doc, Domain domain) {
  return registry.op(name, doc)
      .input("x1")
      .input("x2")
      .elementwise()
      .sample({.shapes = {{3, 5}, {3, 5}}, .low = domain.low, .high = domain.high})
      .sample({.shapes = {{2, 1, 3}, {4, 1}}, .low = domain.low, .high = domain.high});
}

Tensor indices_along(const Tensor& x, std::int64_t axis) {
  Shape shape = x.shape();
  std::ranges::fill(shape, 1);
  shape[axis] = x.size(axis);
  return reshape(x.runtime().arange(x.size(axis), DType::int64, x.device()), shape);
}

std::size_t choice_of(const char* name, std::string_view given,
                      std::initializer_list<const char*> choices) {
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) {
    core::Names quoted;
    for (const char* choice : choices) quoted.push_back(core::quote(choice));
    fail(ErrorCode::invalid_argument, "\"{}\" is {}, but must be one of {}", name,
         core::quote(given), core::join(quoted));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

}  // namespace tenon::ops
