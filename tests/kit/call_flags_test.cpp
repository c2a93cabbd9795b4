// The flags of TenonArguments, with which the conformance kit reaches each part of an op.
#include <gtest/gtest.h>

#include <tenon/plugin.hpp>

#include "support/errors.hpp"

namespace tenon {
namespace {

class CallFlags : public testing::Test {
 protected:
  /// The kernel and the definition disagree, so that a result tells which one ran.
  CallFlags() {
    add_plugin(runtime, "test", [&](Registry& registry) {
      registry.op("test.which", "x + 1 from the kernel, and x + 2 from the definition.")
          .input("x")
          .define([](Tensor input) { return input + 2; })
          .scalar([this](double input) {
            ++elements_computed;
            return input + 1;
          });
    });
  }

  [[nodiscard]] Tensor call_with(const char* op, std::uint32_t flags,
                                 const Tensor& out = {}) const {
    const TenonValue input = detail::box(x);
    TenonArguments call =
        detail::arguments(nullptr, detail::result_of<tenon_op_id>(op), {&input, 1}, {});
    call.flags = flags;
    return detail::call_one(call, out);
  }

  int elements_computed = 0;
  Runtime runtime;
  Tensor x = runtime.asarray({10.0});
};

TEST_F(CallFlags, ByDefinitionPassesOverTheKernels) {
  EXPECT_EQ(call_with("test.which", TENON_CALL_BY_DEFINITION).item<double>(), 12);
  EXPECT_EQ(call_with("test.which", TENON_CALL_BY_DEFINITION, clone(x)).item<double>(), 12);
  EXPECT_EQ(elements_computed, 0);
  EXPECT_EQ(call_with("test.which", 0).item<double>(), 11);
}

TEST_F(CallFlags, ByDefinitionNeedsOne) {
  EXPECT_ERROR(call_with("exp", TENON_CALL_BY_DEFINITION), unsupported, "exp", "no definition");
}

TEST_F(CallFlags, ShapesOnlyComputesAndRecordsNothing) {
  EXPECT_EQ(call_with("test.which", TENON_CALL_SHAPES_ONLY).shape(), Shape{1});
  EXPECT_EQ(elements_computed, 0);
  x.set_requires_grad(true);
  const Tensor total = call_with("sum", TENON_CALL_SHAPES_ONLY);
  EXPECT_EQ(total.shape(), Shape{});
  EXPECT_EQ(total.dtype(), DType::float64);
  EXPECT_FALSE(total.requires_grad());
}

TEST_F(CallFlags, ShapesOnlyRunsAnOpThatHasNoShapeRule) {
  EXPECT_EQ(call_with("flip", TENON_CALL_SHAPES_ONLY).item<double>(), 10);
}

}  // namespace
}  // namespace tenon
