// The records of the comparisons.
#include "ops/support.hpp"

namespace tenon::ops {

void register_comparison(Registry& registry) {
  registry.op("isclose", "Whether x1 equals x2, or |x1 - x2| <= atol + rtol * |x2| and is finite.")
      .input("x1")
      .input("x2")
      .attribute("rtol", 1e-5)
      .attribute("atol", 1e-8)
      .attribute("equal_nan", false)
      .predicate()
      .sample({.shapes = {{4, 5}, {5}}, .attributes = {{"atol", 1.0}}});
}

}  // namespace tenon::ops
