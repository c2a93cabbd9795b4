// The C++ functions of activations, normalization and losses: each option reaches its op, and each
// CPU kernel runs on rows with and without tails. tests/python has the comparisons with PyTorch.
#include <gtest/gtest.h>

#include <numbers>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/losses.hpp>
#include <tenon/ops/normalization.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

bool is_near(const Tensor& a, const Tensor& b, double tolerance = 1e-5) {
  return a.shape() == b.shape() && max(abs(a - b)).item<double>() < tolerance;
}

TEST(Activations, TakeTheirOptions) {
  const Runtime runtime;
  const Tensor x = counting(runtime, {41}) - 20;
  EXPECT_TRUE(is_near(gelu(x), x * (1 + erf(x / std::numbers::sqrt2)) / 2));
  EXPECT_EQ(values(gelu(x, {.approximate = "tanh"})), values(call("gelu_tanh", {x})[0]));
  EXPECT_TRUE(is_near(silu(x), x * sigmoid(x)));
  EXPECT_TRUE(is_near(elu(x, {.alpha = 2}), where(x > 0, x, 2 * expm1(x))));
  EXPECT_EQ(values(dropout(x, 0.5, {.training = false})), values(x));
  EXPECT_EQ(values(dropout(x, 0.75, {.seed = 1})),
            values(4 * x * (uniform(runtime, {41}, 0, 1, {.seed = 1}) >= 0.75)));
}

TEST(Normalization, RowsOfAnyLengthAgreeWithTheirFormulas) {
  const Runtime runtime;
  for (const std::int64_t length : {1, 3, 16, 37, 2049}) {
    for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
      const Tensor x = normal(runtime, {131, length}, 1, 1, {.dtype = dtype});
      const Tensor wide = astype(x, DType::float64);
      const double tolerance = dtype == DType::float16 ? 1e-2 : 1e-5;
      const Tensor logs = wide - logsumexp(wide, -1, {.keepdims = true});
      EXPECT_TRUE(is_near(log_softmax(x), logs, tolerance));
      EXPECT_TRUE(is_near(softmax(transposed(x), 0), transposed(exp(logs)), tolerance));
      const Tensor z = (wide - mean(wide, -1, {.keepdims = true})) *
                       rsqrt(var(wide, -1, {.keepdims = true}) + 1);
      EXPECT_TRUE(is_near(layer_norm(x, {}, wide[0], {.eps = 1}), z + wide[0], tolerance));
    }
  }
}

TEST(Normalization, TrainingGivesDetachedStatisticsForInference) {
  const Runtime runtime;
  const Tensor planes = normal(runtime, {5, 7, 19});
  for (const Tensor& x : {planes, permute_dims(planes, {0, 2, 1})}) {
    x.set_requires_grad(true);
    const Tensor ones = runtime.ones({x.size(1)});
    const auto [y, center, spread] =
        batch_norm_training(x, ones, ones, 2 * ones, ones, {.momentum = 0.5, .eps = 1});
    EXPECT_FALSE(center.requires_grad() || spread.requires_grad());
    EXPECT_TRUE(is_near(center, (1 + mean(x, {0, 2})) / 2));
    EXPECT_TRUE(is_near(spread, (1 + var(x, {0, 2}, {.correction = 1})) / 2));
    const std::vector<Tensor> own = call("channel_moments", {x});
    EXPECT_TRUE(is_near(y, batch_norm(x, own[0], own[1], 2 * ones, ones, {.eps = 1})));
    EXPECT_TRUE(is_near(grad(sum(y), {x})[0], zeros_like(x)));
  }
}

TEST(Losses, TakeTheirOptions) {
  const Runtime runtime;
  const Tensor x = runtime.zeros({2, 2});
  const Tensor weight = runtime.asarray({1.0, 3.0});
  const double ln2 = std::numbers::ln2;
  EXPECT_EQ(mse_loss(x, x + 3, {.reduction = "sum"}).item<double>(), 36);
  const CrossEntropyOptions options{
      .weight = weight, .ignore_index = 0, .reduction = "sum", .label_smoothing = 0.5};
  EXPECT_NEAR(cross_entropy(x, runtime.asarray({0, 1}), options).item<double>(), 2.5 * ln2, 1e-6);
  const Tensor loss = binary_cross_entropy_with_logits(
      x, x + 0.5, {.weight = weight, .pos_weight = 2 * weight, .reduction = "sum"});
  EXPECT_NEAR(loss.item<double>(), 24 * ln2, 1e-5);
}

}  // namespace
}  // namespace tenon::test
