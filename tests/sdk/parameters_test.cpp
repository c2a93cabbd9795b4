// Inputs and attributes with rules of their own, and outputs that are real or lie on an input.
#include <gtest/gtest.h>

#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"
#include "support/with_ops.hpp"

namespace tenon::test {
namespace {

TEST(Parameters, AScalarFunctionThatGivesARealNumberMakesTheOpRealValued) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.norm", "")
        .input("x")
        .scalar<double, std::complex<double>>([](auto x) { return std::norm(x); })
        .gradient([](const Tensor& grad, const Tensor& x) { return 2 * grad * x; });
  });
  const Tensor z = runtime.asarray({std::complex(3.0, 4.0)});
  z.set_requires_grad(true);
  const Tensor norm = call("acme.norm", {z})[0];
  EXPECT_EQ(norm.dtype(), DType::float64);
  EXPECT_EQ(norm.item<double>(), 25);
  EXPECT_EQ(grad(norm, {z})[0].item<std::complex<double>>(), std::complex(6.0, 8.0));
}

TEST(Parameters, AConditionStaysBoolAndAnAbsentOperandHasAStandIn) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.keep", "")
        .input("x")
        .input("mask", DType::bool_)
        .optional_input("other", 7)
        .elementwise()
        .define([](const Tensor& x, const Tensor& mask, const Tensor& other) {
          return where(mask, x, other);
        });
  });
  const Tensor x = counting(runtime, {3}, DType::int8);
  const Tensor kept = call("acme.keep", {x, x > 0})[0];
  EXPECT_EQ(kept.dtype(), DType::int8);
  EXPECT_EQ(values(kept), (Numbers{7, 1, 2}));
  EXPECT_EQ(values(call("acme.keep", {x, false, 0.5})[0]), (Numbers{0.5, 0.5, 0.5}));
  EXPECT_ERROR(call("acme.keep", {x, x}), dtype, "\"mask\" cannot be int8, only bool");
  EXPECT_ERROR(call("acme.keep", {x, 1}), dtype, "\"mask\" cannot be int64");
}

TEST(Parameters, AnElementwiseOpHasNoOtherSpecialInputs) {
  EXPECT_ERROR(with_ops([](Registry& registry) {
                 registry.op("acme.f", "").input("x").input("i", dtypes::integer).elementwise();
               }),
               plugin, "\"i\" is promoted, or a required bool");
  EXPECT_ERROR(with_ops([](Registry& registry) {
                 registry.op("acme.f", "").input("x").optional_input("y").elementwise();
               }),
               plugin, "\"y\" needs a number");
}

TEST(Parameters, AnOptionalAttributeWithADefaultCanStillBeNone) {
  using Maybe = std::optional<std::int64_t>;
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.f", "")
        .input("x")
        .attribute("n", Maybe(3))
        .define([](const Tensor& x, Maybe n) { return x + n.value_or(-1); });
  });
  EXPECT_EQ(call("acme.f", {runtime.zeros({})})[0].item<int>(), 3);
  EXPECT_EQ(call("acme.f", {runtime.zeros({})}, {{"n", std::nullopt}})[0].item<int>(), -1);
}

TEST(Parameters, AKernelWorksInPlaceOnlyOnTheInputsThatItNames) {
  bool in_place = false;
  const Runtime runtime = with_ops([&](Registry& registry) {
    const auto kernel = [&](const Tensor& x, const Tensor& y, const Tensor& out) {
      in_place = out.raw()->data == y.raw()->data;
      add(x, y, {.out = out});
    };
    registry.op("acme.f", "")
        .input("x")
        .input("y")
        .shape([](const TensorSpec& x) { return x; })
        .kernel("cpu", kernel, {.in_place_inputs = 0b10});
  });
  const Tensor a = counting(runtime, {2, 2});
  const Tensor b = runtime.ones({2, 2});
  call_into({b}, "acme.f", {a, b});
  EXPECT_TRUE(in_place);
  EXPECT_EQ(values(b), (Numbers{1, 2, 3, 4}));
  call_into({b}, "acme.f", {b, b});
  EXPECT_FALSE(in_place);
  call_into({b}, "acme.f", {a, transposed(b)});
  EXPECT_FALSE(in_place);
  EXPECT_EQ(values(b), (Numbers{2, 7, 6, 11}));
}

}  // namespace
}  // namespace tenon::test
