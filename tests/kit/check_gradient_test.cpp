// The public gradient checker: what it accepts, what it catches and what it says.
#include <gtest/gtest.h>

#include <tenon/check_gradient.hpp>
#include <tenon/plugin.hpp>

#include "support/errors.hpp"

namespace tenon {
namespace {

using Tensors = std::vector<Tensor>;
using namespace std::complex_literals;

class CheckGradient : public testing::Test {
 protected:
  /// x * x, with `rule` as its gradient.
  auto square_with(Tensor (*rule)(Tensor grad, Tensor x)) {
    add_plugin(runtime, "test", [&](Registry& registry) {
      registry.op("test.square", "x * x.")
          .input("x")
          .define([](Tensor x) { return x * x; })
          .gradient(rule);
    });
    return [](const Tensors& x) { return call("test.square", x); };
  }

  Runtime runtime;
  Tensor reals = reshape(runtime.asarray({0.0, 0.0, 1.5, -0.5}), {2, 2});
  Tensor complexes = runtime.asarray({0.5 + 1i, -1.0 + 0.25i});
};

Tensors mixed(const Tensors& x) { return {exp(x[0]) * x[1], sum(tanh(x[0])), real(x[1])}; }

TEST_F(CheckGradient, AcceptsRealAndComplexFunctionsAtBothOrders) {
  EXPECT_NO_THROW(check_gradient(mixed, {reals, complexes}, {.order = 2}));
}

TEST_F(CheckGradient, SuitsItsDefaultsToTheLeastPreciseDtype) {
  const auto function = [](const Tensors& x) { return tanh(x[0]); };
  for (const DType dtype : {DType::float32, DType::complex64, DType::float16, DType::bfloat16}) {
    EXPECT_NO_THROW(check_gradient(function, {astype(reals, dtype)})) << dtype;
  }
  EXPECT_NO_THROW(
      check_gradient([](const Tensors& x) { return astype(x[0], DType::float32); }, {reals}));
}

TEST_F(CheckGradient, NamesTheElementAndBothValues) {
  const auto square = square_with([](Tensor grad, Tensor x) { return grad * x * 3; });
  EXPECT_ERROR(check_gradient(square, {reals}), gradient, "element (1, 0) of output 0",
               "element (1, 0) of input 0", "at 1.5", "is 4.5", "give 3");
  EXPECT_NO_THROW(check_gradient(square, {reals}, {.rtol = 0.6}));
  EXPECT_NO_THROW(check_gradient(square, {reals}, {.atol = 1.6}));
}

TEST_F(CheckGradient, CatchesAMissingConjugate) {
  const auto square = square_with([](Tensor grad, Tensor x) { return grad * x * 2; });
  EXPECT_NO_THROW(check_gradient(square, {reals}));
  EXPECT_ERROR(check_gradient(square, {complexes}), gradient, "imaginary part");
}

TEST_F(CheckGradient, CatchesARuleThatIsRightOnlyAtFirstOrder) {
  const auto square = square_with([](Tensor grad, Tensor x) { return grad * x.detach() * 2; });
  EXPECT_NO_THROW(check_gradient(square, {reals}));
  EXPECT_ERROR(check_gradient(square, {reals}, {.order = 2}), gradient,
               "the gradient of output 0 by input 0");
}

TEST_F(CheckGradient, CatchesNaN) {
  const auto square = square_with([](Tensor grad, Tensor x) { return grad * 2 * x * x / x; });
  EXPECT_ERROR(check_gradient(square, {reals}), gradient, "nan");
}

TEST_F(CheckGradient, TakesAnOutputThatNeedsNoGradientAsConstant) {
  const auto constant = [&](const Tensors& /*x*/) { return reals; };
  EXPECT_NO_THROW(check_gradient(constant, {reals}, {.order = 2}));
  EXPECT_ERROR(check_gradient([](const Tensors& x) { return x[0].detach(); }, {reals}), gradient,
               "is 0", "no gradient flows");
}

TEST_F(CheckGradient, PassesIntegerAbsentAndEmptyInputsThrough) {
  const auto function = [](const Tensors& x) { return Tensors{x[0] * x[2], x[0], exp(x[3])}; };
  const Tensors inputs{runtime.asarray({2, 3}), {}, reals, runtime.zeros({0, 2}, DType::float64)};
  EXPECT_NO_THROW(check_gradient(function, inputs, {.order = 2}));
}

TEST_F(CheckGradient, LeavesItsInputsAndTheRecordingStateAlone) {
  complexes.set_requires_grad(true);
  const NoGradScope off;
  check_gradient(mixed, {reals, complexes}, {.order = 2});
  EXPECT_EQ(reals.to_vector<double>(), (std::vector{0.0, 0.0, 1.5, -0.5}));
  EXPECT_FALSE(reals.requires_grad());
  EXPECT_FALSE(complexes.grad().defined());
  EXPECT_FALSE(exp(complexes).requires_grad());
}

TEST_F(CheckGradient, RefusesACheckThatCouldShowNothing) {
  EXPECT_ERROR(check_gradient(mixed, {runtime.asarray({1})}), invalid_argument, "no input");
  EXPECT_ERROR(check_gradient(mixed, {reals, reals}, {.order = 0}), invalid_argument, "order");
  EXPECT_ERROR(check_gradient(mixed, {reals, reals}, {.step = 0}), invalid_argument, "step");
}

}  // namespace
}  // namespace tenon
