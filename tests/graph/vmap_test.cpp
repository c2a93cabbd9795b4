// vmap. `tenon check` tries it on each op.
#include <gtest/gtest.h>

#include <tenon/check_gradient.hpp>
#include <tenon/nn.hpp>
#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"
#include "support/with_ops.hpp"

namespace tenon::test {
namespace {

class Vmap : public testing::Test {
 protected:
  static Tensor dot(const Tensor& a, const Tensor& b) { return matmul(a, b); }

  Runtime runtime;
  Tensor rows = counting(runtime, {2, 3}, DType::float64);
  Tensor w = runtime.asarray({1.0, 0.0, 2.0}, DType::float64);
};

TEST_F(Vmap, CallsTheFunctionOnceAndEachOpOnce) {
  int calls = 0;
  const auto function = [&](const Tensor& row) {
    ++calls;
    return std::pair(dot(row, w), argmax(row));
  };
  const auto [products, places] = vmap(function)(rows);
  EXPECT_EQ(values(products), (Numbers{4, 13}));
  EXPECT_EQ(values(places), (Numbers{2, 2}));
  EXPECT_EQ(calls, 1);
}

TEST_F(Vmap, MapsAnyAxisOrNoneAndPutsItAnywhere) {
  const auto scale = [](const Tensor& a, const Tensor& b) { return a * b[2]; };
  const Tensor found = vmap(scale, {.in_axes = {-1, std::nullopt}, .out_axis = 1})(rows, w);
  EXPECT_EQ(found.shape(), rows.shape());
  EXPECT_EQ(values(found), values(rows * 2));
}

TEST_F(Vmap, GivesResultsThatShareNoMemory) {
  const auto [same, constant] = vmap([&](const Tensor& row) { return std::pair(row, w); })(rows);
  same += 1;
  constant += 1;
  EXPECT_EQ(values(rows), (Numbers{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(values(constant), (Numbers{2, 1, 3, 2, 1, 3}));
}

TEST_F(Vmap, GivesTheSameForAnyCountAndChunk) {
  for (const std::int64_t count : {0, 1, 5, 70'000}) {
    const Tensor all = counting(runtime, {count, 3}, DType::float64);
    for (const std::int64_t chunk : {std::int64_t{0}, (count / 3) + 1}) {
      const auto function = [&](const Tensor& row) { return flip(row * w + 1) * sum(row); };
      const Tensor found = vmap(function, {.chunk_size = chunk})(all);
      EXPECT_EQ(found.shape(), all.shape());
      EXPECT_EQ(values(found), values(flip(all * w + 1, 1) * sum(all, 1, {.keepdims = true})));
    }
  }
}

TEST_F(Vmap, PassesOnGradientsOfZerosWithoutSlices) {
  w.set_requires_grad(true);
  sum(vmap([&](const Tensor& row) { return row / w; })(rows[Slice{0, 0}])).backward();
  EXPECT_EQ(values(w.grad()), Numbers(3));
}

TEST_F(Vmap, NestsWithItselfAndWithCompile) {
  const auto gram = [](const Tensor& m) {
    return vmap(
        [&](const Tensor& a) { return vmap([&](const Tensor& b) { return dot(a, b); })(m); })(m);
  };
  EXPECT_EQ(values(gram(rows)), (Numbers{5, 14, 14, 50}));
  EXPECT_EQ(values(compile(gram)(rows)), (Numbers{5, 14, 14, 50}));
  EXPECT_EQ(values(vmap(compile(dot))(rows, rows)), (Numbers{5, 50}));
  EXPECT_NO_THROW(check_gradient([&](const std::vector<Tensor>& a) { return gram(a[0]); }, {rows},
                                 {.order = 2}));
}

TEST_F(Vmap, GivesEachSampleItsOwnGradientAndJacobian) {
  w.set_requires_grad(true);
  const auto slope = [&](const Tensor& row) { return grad(square(dot(row, w)), {w})[0]; };
  const Numbers expected{0, 8, 16, 78, 104, 130};
  EXPECT_EQ(values(vmap(slope)(rows)), expected);
  EXPECT_EQ(values(compile(vmap(slope))(rows)), expected);
  const auto squares = [](const Tensor& row) {
    return diagonal(jacobian([](const Tensor& a) { return a * a; }, row));
  };
  EXPECT_EQ(values(vmap(squares)(rows)), values(rows * 2));
  EXPECT_EQ(values(jvp(vmap(squares), rows, rows).second), values(rows * 2));
}

TEST_F(Vmap, FollowsAGradientThroughTheMappedTensorsHistory) {
  w.set_requires_grad(true);
  const auto slope = [&](const Tensor& row) {
    return grad(dot(row, w), {w}, {.retain_graph = true})[0];
  };
  EXPECT_EQ(values(vmap(slope)(rows * w)), values(rows * w * 2));
}

TEST_F(Vmap, DrawsAnewForEachSlice) {
  const Tensor kept = vmap([](const Tensor& a) { return dropout(a, 0.5); })(runtime.ones({2, 200}));
  EXPECT_NE(values(kept[0]), values(kept[1]));
  const Tensor drawn = vmap([&](const Tensor& /*a*/) { return uniform(runtime, {}); })(rows);
  EXPECT_NE(values(drawn[0]), values(drawn[1]));
}

TEST_F(Vmap, LoopsOverAFunctionThatReadsValuesOrWrites) {
  const auto reads = [](const Tensor& row) { return row[0].item<double>() > 0 ? row : -row; };
  EXPECT_EQ(values(vmap(reads)(rows)), (Numbers{0, -1, -2, 3, 4, 5}));
  const auto writes = [&](const Tensor& row) {
    w += row;
    return w;
  };
  EXPECT_EQ(values(vmap(writes)(rows)), (Numbers{1, 1, 4, 4, 5, 9}));
}

TEST_F(Vmap, LetsACompiledCallerFollowAModulesMode) {
  const nn::Dropout drop(runtime, 1);
  const auto fast = compile(vmap([&](const Tensor& row) { return drop(row); }));
  EXPECT_EQ(values(fast(rows)), Numbers(6));
  drop.set_training(false);
  EXPECT_EQ(values(fast(rows)), values(rows));
}

TEST_F(Vmap, NamesWhatDoesNotFit) {
  EXPECT_ERROR(vmap(dot)(rows, w), shape, "vmap", "sizes 2 and 3");
  EXPECT_ERROR(vmap(dot)(rows, w[0]), shape, "no axis 0");
  EXPECT_ERROR(vmap(dot, {.in_axes = {0}})(rows, w), invalid_argument, "in_axes");
  EXPECT_ERROR(vmap(dot, {.in_axes = {std::nullopt, std::nullopt}})(w, w), invalid_argument,
               "no argument");
}

TEST(BatchRules, ReplaceTheLoopAndAreChecked) {
  int calls = 0;
  const Runtime runtime = with_ops([&](Registry& registry) {
    const auto total = [&](const char* name) -> OpBuilder& {
      return registry.op(name, "").input("x").define([](const Tensor& a) { return sum(a); });
    };
    total("acme.right").batch([&](const Tensor& a) {
      ++calls;
      return sum(a, -1);
    });
    total("acme.wrong").batch([](const Tensor& a) { return a; });
    total("acme.declines").batch([](const Tensor& /*a*/) { return std::vector<Tensor>(); });
  });
  const auto mapped = [&](const char* op) {
    return vmap([&](const Tensor& a) { return runtime.call(op, {a})[0]; })(
        counting(runtime, {2, 3}));
  };
  EXPECT_EQ(values(mapped("acme.right")), (Numbers{3, 12}));
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(values(mapped("acme.declines")), (Numbers{3, 12}));
  EXPECT_ERROR(mapped("acme.wrong"), plugin, "acme.wrong", "batch rule gives float32 (2, 3)");
}

TEST(BatchRules, AreNotNeededToKeepAnOpsOwnGradient) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.reverse", "")
        .input("x")
        .define([](const Tensor& a) { return clone(a); })
        .gradient([](const Tensor& grad) { return -grad; });
  });
  const auto reverse = [&](const Tensor& a) { return runtime.call("acme.reverse", {a})[0]; };
  const Tensor x = variable(runtime, {1, 2});
  EXPECT_EQ(values(grad(sum(vmap(reverse)(x)), {x})[0]), (Numbers{-1, -1}));
  EXPECT_EQ(values(jvp(reverse, x, x).second), (Numbers{-1, -2}));
}

}  // namespace
}  // namespace tenon::test
