// Work whose memory must follow its operands, and memory that must go back to the system.
#include <gtest/gtest.h>

#include <random>
#include <tenon/tenon.hpp>

#include "reliability/footprint.hpp"
#include "support/capped.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

Runtime with_memory(int mebibytes) {
  return Runtime::from_json(R"({"plugins": {"cpu": {"threads": 2, "memory_limit": ")" +
                            std::to_string(mebibytes) + R"(MiB"}}})");
}

Tensor leaf(const Tensor& x) {
  x.set_requires_grad(true);
  return x;
}

void serve_changing_shapes() {
  const Runtime runtime;
  const std::int64_t before = footprint().resident_bytes;
  std::mt19937 random(1);
  for (int request = 0; request < 150; ++request) {
    // Every third request has tensors below the size from which blocks are cut.
    const std::int64_t parts = request % 3 == 0 ? 48 : 3;
    const std::int64_t most = 96 * mebibyte / parts * 7 / 8;
    const auto size = static_cast<std::int64_t>(1 + (random() % most));
    std::vector<Tensor> live(parts);
    for (Tensor& x : live) x = runtime.ones({size}, DType::uint8);
    const MemoryStatistics statistics = runtime.memory_statistics();
    ASSERT_LE(statistics.used_bytes + statistics.cached_bytes, 2 * 96 * mebibyte);
  }
  if (!is_sanitized) {
    EXPECT_LE(footprint().resident_bytes - before, 3 * 96 * mebibyte);
  }
}

TEST(Limits, ChangingShapesHoldAboutTwiceThePeak) {
  EXPECT_IN_NEW_PROCESS(1, serve_changing_shapes);
}

void free_all_but_some() {
  const Runtime runtime;
  for (const auto& [count, size] :
       {std::pair(30'000, 64 << 10), {60'000, 4 << 10}, {64, 4 << 20}}) {
    const std::int64_t before = footprint().resident_bytes;
    // The large ones are then parts of this block.
    std::ignore = runtime.empty({256 * mebibyte}, DType::uint8);
    std::vector<Tensor> tensors(count);
    for (Tensor& x : tensors) x = runtime.ones({size}, DType::uint8);
    const Tensor kept = tensors.back();
    tensors = {};
    runtime.trim_memory();
    EXPECT_EQ(runtime.memory_statistics().cached_bytes, 0);
    EXPECT_LE(footprint().resident_bytes - before, 16 * mebibyte) << size;
    EXPECT_EQ(sum(kept).item<int>(), size);
  }
}

TEST(Limits, TrimmingGivesMemoryBackAroundWhatLives) {
  if (is_sanitized) GTEST_SKIP() << "AddressSanitizer keeps what is freed";
  EXPECT_IN_NEW_PROCESS(3, free_all_but_some);
}

void pool_and_convolve() {
  const Runtime runtime = with_memory(64);
  const Tensor frame = runtime.zeros({1, 3, 1080, 1920}, DType::uint8);
  copy(frame.index({0, 1, 500, 500}), 9);
  EXPECT_EQ(sum(max_pool2d(frame, 7, {.stride = 1})).item<int>(), 9 * 49);

  const Tensor signal = leaf(runtime.ones({1, 1, 100'000}, DType::float64));
  const Tensor filter = leaf(runtime.ones({1, 1, 513}, DType::float64));
  sum(conv1d(signal, filter)).backward();
  EXPECT_EQ(max(signal.grad()).item<double>(), 513);
  EXPECT_EQ(min(filter.grad()).item<double>(), 100'000 - 512);

  const Tensor volume = leaf(runtime.ones({1, 48, 48, 48, 1, 2}));
  const Attributes windows{{"count", {42, 42, 42}},
                           {"stride", {1, 1, 1}},
                           {"padding", {0, 0, 0}},
                           {"dilation", {1, 1, 1}}};
  const Tensor y =
      call("convolution", {volume, leaf(runtime.ones({7, 7, 7, 1, 2, 1}))}, windows)[0];
  sum(y).backward();
  EXPECT_EQ(min(y).item<int>(), 2 * 343);
  for (const char* reduction : {"max", "sum"}) {
    Attributes attributes = windows;
    attributes.insert(attributes.end(), {{"reduction", reduction}, {"kernel_size", {7, 7, 7}}});
    const Tensor pooled = sum(call("pool", {squeeze(volume, 4)}, attributes)[0]);
    EXPECT_EQ(sum(grad(pooled, {volume})[0]).item<double>(), pooled.item<double>());
  }
}

TEST(Limits, ConvolutionAndPoolingTakeAboutTheirOperands) {
  EXPECT_IN_NEW_PROCESS(1, pool_and_convolve);
}

void attend_and_differentiate() {
  // Its scores alone would take 512 MiB, or for the one head 64.
  const std::int64_t heads = is_sanitized ? 1 : 8;
  const Runtime runtime = with_memory(is_sanitized ? 36 : 84);
  const auto operand = [&] { return leaf(runtime.ones({1, heads, 4096, 64})); };
  const Tensor value = operand();
  sum(scaled_dot_product_attention(operand(), operand(), value, {.is_causal = true})).backward();
  // The last key is seen by one query, among all the others.
  EXPECT_FLOAT_EQ(value.grad().index({0, -1, -1, 0}).item<float>(), 1.0F / 4096);
}

TEST(Limits, AttentionAndItsGradientAreLinearInTheLength) {
  EXPECT_IN_NEW_PROCESS(1, attend_and_differentiate);
}

}  // namespace
}  // namespace tenon::test
