// jvp, jacobian and hessian. `tenon check` tries forward mode on each op.
#include <gtest/gtest.h>

#include <tenon/check_gradient.hpp>
#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"
#include "support/with_ops.hpp"

namespace tenon::test {
namespace {

class Derivatives : public testing::Test {
 protected:
  static Tensor cube(const Tensor& a) { return a * a * a; }
  static Tensor slope_of(Tensor (*function)(const Tensor&), const Tensor& a) {
    return jvp(function, a, ones_like(a)).second;
  }

  Runtime runtime;
  Tensor x = runtime.asarray({1.0, 2.0, 3.0}, DType::float64);
  Tensor v = runtime.asarray({1.0, 0.0, -1.0}, DType::float64);
};

TEST_F(Derivatives, InADirectionComeWithTheValueAndWithoutAHistory) {
  const auto [value, slope] = jvp(cube, x, v);
  EXPECT_EQ(values(value), (Numbers{1, 8, 27}));
  EXPECT_EQ(values(slope), (Numbers{3, 0, -27}));
  EXPECT_FALSE(value.requires_grad() || slope.requires_grad() || x.requires_grad());
}

TEST_F(Derivatives, TakeSeveralTensorsAndHoldThoseWithoutADirectionStill) {
  const auto function = [](const std::vector<Tensor>& a) {
    return std::pair(a[0] * a[1], sum(a[1]));
  };
  const auto [product, total] = jvp(function, std::vector{x, x}, std::vector{v, Tensor()}).second;
  EXPECT_EQ(values(product), (Numbers{1, 0, -3}));
  EXPECT_EQ(values(total), Numbers{0});
}

TEST_F(Derivatives, OfAConstantAreZeroThoughGradKeepsItsError) {
  const auto constant = [&](const Tensor& /*a*/) { return v * 2; };
  EXPECT_EQ(values(jvp(constant, x, v).second), Numbers(3));
  EXPECT_EQ(values(jacobian(constant, x)), Numbers(9));
  EXPECT_EQ(values(hessian([&](const Tensor& a) { return sum(a * v); }, x)), Numbers(9));
  EXPECT_ERROR(grad(sum(constant(x)), {variable(runtime, {1})}), gradient, "needs no gradient");
}

TEST_F(Derivatives, DoNotConfuseTheVariablesOfNestedCalls) {
  const auto outer = [&](const Tensor& a) {
    return a * jvp([&](const Tensor& b) { return a + b; }, a, ones_like(a)).second;
  };
  EXPECT_EQ(values(jvp(outer, x, ones_like(x)).second), (Numbers{1, 1, 1}));
  const auto second = [](const Tensor& a) { return slope_of(cube, a); };
  EXPECT_EQ(values(slope_of(second, x)), (Numbers{6, 12, 18}));
}

TEST_F(Derivatives, SeeThroughAGradWithoutCreateGraphEvenInACachedGraph) {
  const auto slopes = compile([](const Tensor& a) { return grad(sum(cube(a)), {a})[0]; });
  EXPECT_FALSE(slopes(variable(runtime, {1, 2, 3})).requires_grad());
  EXPECT_EQ(values(jvp(slopes, x, v).second), (Numbers{6, 0, -18}));
  EXPECT_EQ(values(jacobian(slopes, x)), (Numbers{6, 0, 0, 0, 12, 0, 0, 0, 18}));
}

TEST_F(Derivatives, RefuseABackwardWhoseResultWouldSeemConstant) {
  const Tensor w = variable(runtime, {1});
  const auto function = [&](const Tensor& a) {
    sum(w * a).backward();
    return w.grad();
  };
  EXPECT_ERROR(jvp(function, x, v), gradient, "backward", "use grad");
}

TEST_F(Derivatives, HaveGradientsByThePointTheDirectionAndWhatIsClosedOver) {
  const auto function = [](const std::vector<Tensor>& a) {
    const auto field = [&](const Tensor& b) { return sin(cumulative_sum(b) * a[2]); };
    return std::vector{jvp(field, a[0], a[1]).second, jacobian(field, a[0]),
                       hessian([&](const Tensor& b) { return prod(field(b)); }, a[0])};
  };
  EXPECT_NO_THROW(check_gradient(function, {x, v, x * 0.25}));
  EXPECT_NO_THROW(check_gradient(compile(function), {x, v, x * 0.25}));
}

TEST_F(Derivatives, PassGradientsToClosedOverLeavesUnlessRecordingIsOff) {
  const Tensor w = variable(runtime, {2});
  const auto function = [&](const Tensor& a) { return w * a * a; };
  sum(jvp(function, x, ones_like(x)).second).backward();
  EXPECT_EQ(values(w.grad()), Numbers{12});
  const auto step = compile([&](const Tensor& a) { sum(jacobian(function, a)).backward(); });
  step(x);
  EXPECT_EQ(values(w.grad()), Numbers{24});
  const NoGradScope off;
  const auto [value, slope] = jvp(function, x, v);
  EXPECT_EQ(values(slope), (Numbers{4, 0, -12}));
  EXPECT_FALSE(value.requires_grad() || slope.requires_grad());
}

TEST_F(Derivatives, AreTheSameMatrixWhetherItIsWideOrTall) {
  for (const std::int64_t rows : {0, 1, 2, 6, 40}) {
    const Tensor matrix = counting(runtime, {rows, 6}, DType::float64);
    const Tensor found = jacobian([&](const Tensor& a) { return matmul(matrix, reshape(a, {6})); },
                                  runtime.zeros({2, 3}, DType::float64));
    EXPECT_EQ(found.shape(), (Shape{rows, 2, 3}));
    EXPECT_EQ(values(found), values(matrix));
  }
}

TEST_F(Derivatives, OfALargeEnergyAreItsRowsOfSecondDerivatives) {
  const Tensor places = sin(counting(runtime, {40, 3}, DType::float64)) * 4;
  const auto energy = [](const Tensor& r) {
    return sum(exp(-sum(square(expand_dims(r, 0) - expand_dims(r, 1)), -1) / 8));
  };
  const Tensor whole = reshape(hessian(energy, places), {120, 120});
  places.set_requires_grad(true);
  const Tensor slopes = reshape(grad(energy(places), {places}, {.create_graph = true})[0], {120});
  for (const std::int64_t row : {0, 61, 119}) {
    const Tensor expected = grad(slopes[row], {places}, {.retain_graph = true})[0];
    EXPECT_LT(max(abs(whole[row] - reshape(expected, {120}))).item<double>(), 1e-12);
  }
}

TEST_F(Derivatives, OfAComplexResultByARealPointAreComplex) {
  const Tensor found =
      jacobian([](const Tensor& a) { return sum(a * a) * std::complex(0.0, 1.0); }, x);
  EXPECT_EQ(values(imag(found)), (Numbers{2, 4, 6}));
  EXPECT_ERROR(jacobian(cube, astype(x, DType::complex128)), dtype, "must be real");
}

TEST_F(Derivatives, RefuseADirectionThatDoesNotFit) {
  EXPECT_ERROR(jvp(cube, x, v[0]), shape, "its direction has ()");
  EXPECT_ERROR(jvp(cube, x, astype(v, DType::complex64)), dtype, "complex64");
  EXPECT_ERROR(jvp(cube, astype(x, DType::int32), v), dtype, "int32");
}

/// The sum so far, by a gradient rule that nothing can see through.
OpBuilder& add_opaque_scan(Registry& registry, const char* name) {
  return registry.op(name, "")
      .input("x")
      .define([](const Tensor& a) { return cumulative_sum(a); })
      .gradient([](const Tensor& grad) { return flip(cumulative_sum(flip(grad.detach()))); });
}

TEST(TangentRules, ServeWhereAGradientRuleCannotBeDifferentiated) {
  const Runtime runtime = with_ops([](Registry& registry) {
    add_opaque_scan(registry, "acme.without");
    add_opaque_scan(registry, "acme.with").tangent([](const Tensor& tangent) {
      return cumulative_sum(tangent);
    });
  });
  const Tensor x = runtime.asarray({1.0, 2.0});
  const auto call = [&](const char* op) {
    return [&, op](const Tensor& a) { return runtime.call(op, {a})[0]; };
  };
  EXPECT_EQ(values(jvp(call("acme.with"), x, x).second), (Numbers{1, 3}));
  EXPECT_ERROR(jvp(call("acme.without"), x, x), gradient, "acme.without", "needs a tangent rule");
  const auto tall = [&](const Tensor& a) { return concat({call("acme.without")(a), a}); };
  EXPECT_EQ(values(jacobian(tall, x)), (Numbers{1, 0, 1, 1, 1, 0, 0, 1}));
  EXPECT_EQ(values(compile([&](const Tensor& a) { return jacobian(tall, a); })(x)),
            (Numbers{1, 0, 1, 1, 1, 0, 0, 1}));
}

TEST(TangentRules, AreRefusedWhereTheyWouldNeverRun) {
  const auto add = [](Registry& registry) {
    const auto same = [](const Tensor& a) { return a; };
    registry.op("acme.same", "").input("x").define(same).tangent(same);
  };
  EXPECT_ERROR(with_ops(add), plugin, "would never be used");
}

}  // namespace
}  // namespace tenon::test
