// What gradients save of the host's memory, and how those of 16 bits add up.
#include <gtest/gtest.h>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST(Saved, AreTheOldValuesOfMemoryThatTheHostRefills) {
  const Runtime runtime;
  const auto loss = [](const Tensor& w, const Tensor& x) { return sum(w * x * 1.0); };
  std::array<double, 8> buffer{};
  const Tensor own = runtime.empty({8}, DType::float64);
  for (const auto& [whole, elements] :
       {std::pair(runtime.wrap(buffer.data(), {8}), buffer.data()),
        {runtime.wrap(std::as_const(buffer).data(), {8}), buffer.data()},
        {own, own.data<double>()}}) {
    for (const Tensor& x : {whole[{0, 2}], whole[{.step = -7}], broadcast_to(whole[1], {2})}) {
      std::iota(elements, elements + 8, 1);
      const Tensor w = variable(runtime, {1, 1});
      Numbers expected = values(x * 2);
      const Tensor first = loss(w, x) + compile(loss)(w, x);
      std::fill_n(elements, 8, 100);
      const Tensor second = loss(w, x);
      std::fill_n(elements, 8, 0);
      (first + second).backward();
      for (double& number : expected) number += 100;
      EXPECT_EQ(values(w.grad()), expected);
    }
  }
}

TEST(Saved, ShareOneCopyWhileTheMemoryStaysTheSame) {
  const Runtime runtime;
  std::vector<float> weights(1 << 14, 0.5F);
  const Tensor w = runtime.wrap(weights.data(), {128, 128});
  w.set_requires_grad(true);
  Tensor state = runtime.zeros({128});
  for (int step = 0; step < 100; ++step) state = matmul(w, state);
  EXPECT_LT(runtime.memory_statistics().used_bytes, 3 * sizeof(float) << 14);
  state = {};
  EXPECT_EQ(runtime.memory_statistics().used_bytes, 0);

  const Tensor slope = grad(sum(w * w * w), {w}, {.create_graph = true})[0];
  EXPECT_EQ(grad(sum(slope), {w})[0][0][0].item<float>(), 3);
}

TEST(NarrowGradients, AddUpInSinglePrecision) {
  const Runtime runtime;
  const Tensor w = runtime.ones({2}, DType::bfloat16);
  w.set_requires_grad(true);
  const auto uses = [](const Tensor& weight) {
    Tensor total = astype(weight, DType::float32);
    for (int i = 1; i < 1024; ++i) total = total + weight;
    return sum(total);
  };
  EXPECT_EQ(values(grad(uses(w), {w})[0]), Numbers({1024, 1024}));
  EXPECT_EQ(values(grad(compile(uses)(w), {w})[0]), Numbers({1024, 1024}));

  for (int pass = 0; pass < 1024; ++pass) sum(w).backward();
  EXPECT_EQ(w.grad().dtype(), DType::bfloat16);
  EXPECT_EQ(values(w.grad()), Numbers({1024, 1024}));
  copy(w.grad(), 3);
  sum(w).backward();
  EXPECT_EQ(values(w.grad()), Numbers({4, 4}));
}

TEST(SecondDerivatives, NameCreateGraphIfItWasForgotten) {
  const Runtime runtime;
  const Tensor w = variable(runtime, {1, 2});
  const Tensor loss = sum(w * w * w);
  const Tensor slope = grad(loss, {w})[0];
  EXPECT_ERROR(grad(sum(slope), {w}), gradient, "create_graph");
  EXPECT_ERROR((loss + sum(slope * slope)).backward(), gradient, "create_graph");
}

TEST(Dropout, HasOtherMasksOnEachRankAndLeavesTheOtherDrawsAlike) {
  const auto draw = [](std::uint64_t rank) {
    const Runtime runtime;
    tenon_random_set_rank(runtime.raw(), rank);
    const Tensor x = runtime.ones({64});
    return std::array{values(dropout(x)), values(dropout(x, 0.5, {.seed = 3})),
                      values(normal(runtime, {4}))};
  };
  EXPECT_NE(draw(0)[0], draw(1)[0]);
  EXPECT_EQ(draw(0)[1], draw(1)[1]);
  EXPECT_EQ(draw(0)[2], draw(1)[2]);
}

}  // namespace
}  // namespace tenon::test
