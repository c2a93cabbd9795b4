// What the records of several families of ops share.
#include "ops/support.hpp"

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

}  // namespace tenon::ops
