// Many threads compute on one runtime, and share its pool.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <tenon/plugin/context.hpp>
#include <thread>

#include "reliability/threads.hpp"
#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using detail::parallel_for;

struct Workload {
  const char* name;
  /// The side of a square matrix that gives the pool work.
  std::int64_t side;
  Tensor (*compute)(Tensor x);
};

void PrintTo(const Workload& workload, std::ostream* out) { *out << workload.name; }

std::int64_t side_of(const Tensor& x) { return x.shape()[0]; }
Tensor flat(const Tensor& x) { return reshape(x, {-1}); }
/// Indices along one axis.
Tensor places(const Tensor& x) { return astype(x * side_of(x), DType::int64); }
Tensor images(const Tensor& x) { return reshape(x, {1, 16, side_of(x) / 4, -1}); }
Tensor heads(const Tensor& x) { return reshape(x, {4, side_of(x), -1}); }
Tensor filters(const Tensor& x, std::int64_t inputs, std::int64_t taps) {
  return uniform(x.runtime(), {16, inputs, taps, taps}, 0, 1, {.seed = 2});
}
/// Makes square matrices regular, and positive definite as far as one triangle shows.
Tensor dominant(const Tensor& x) { return x + (x.runtime().eye(x.shape()[1]) * x.shape()[1]); }
Tensor batch(const Tensor& x) { return dominant(reshape(x, {-1, 8, 8})); }

constexpr Workload workloads[] = {
    {"arithmetic", 128, [](Tensor x) { return x * transposed(x) + x[0]; }},
    {"comparison", 192, [](Tensor x) { return where(x > 0.5, x, 0); }},
    {"bitwise", 128, [](Tensor x) { return places(x) & 5; }},
    {"rounding", 192, [](Tensor x) { return floor(x * 8); }},
    {"exponential", 80, [](Tensor x) { return log(pow(exp(x), x)); }},
    {"trigonometric", 80, [](Tensor x) { return atan(sin(x)); }},
    {"activations", 80, [](Tensor x) { return gelu(x); }},
    {"fused", 80, [](Tensor x) { return compile([](Tensor a) { return exp(a * a) + a; })(x); }},
    {"fused_sum", 256, [](Tensor x) { return compile([](Tensor a) { return sum(a * a); })(x); }},
    {"copy", 256, [](Tensor x) { return contiguous(transposed(x)); }},
    {"cast", 256, [](Tensor x) { return astype(x, DType::float16); }},
    {"creation", 256, [](Tensor x) { return x.runtime().arange(x.size()); }},
    {"random", 96, [](Tensor x) { return normal(x.runtime(), x.shape(), 0, 1, {.seed = 3}); }},
    {"sum", 256, [](Tensor x) { return sum(x) + sum(x, 0) + sum(x, 1); }},
    {"extremes", 256, [](Tensor x) { return argmax(x, 0) + max(x); }},
    {"statistics", 256, [](Tensor x) { return var(x, 0); }},
    {"scan", 384, [](Tensor x) { return cumulative_sum(x, 1); }},
    {"softmax", 128, [](Tensor x) { return softmax(x); }},
    {"layer_norm", 128, [](Tensor x) { return layer_norm(x); }},
    {"batch_norm", 256, [](Tensor x) { return batch_norm_training(x).output; }},
    {"take", 192, [](Tensor x) { return take_along_axis(x, places(x)); }},
    {"scatter", 192, [](Tensor x) { return scatter(x, places(x), x, 1, {.add = true}); }},
    {"mask", 256, [](Tensor x) { return x[x > 0.5]; }},
    {"sort", 192, [](Tensor x) { return sort(flat(x)); }},
    {"sort_rows", 128, [](Tensor x) { return argsort(x); }},
    {"top_k", 256, [](Tensor x) { return top_k(x, 2).values; }},
    {"search", 128, [](Tensor x) { return searchsorted(sort(x[0]), x); }},
    {"matmul", 80, [](Tensor x) { return matmul(x, transposed(x)); }},
    {"matmul_batch", 96, [](Tensor x) { return matmul(batch(x), batch(x)); }},
    {"matmul_vector", 512, [](Tensor x) { return matmul(x, x[0]); }},
    {"convolution", 96, [](Tensor x) { return conv2d(images(x), filters(x, 16, 2)); }},
    {"winograd", 160, [](Tensor x) { return conv2d(images(x), filters(x, 16, 3)); }},
    {"depthwise", 192,
     [](Tensor x) { return conv2d(images(x), filters(x, 1, 2), {}, {.groups = 16}); }},
    {"pooling", 256, [](Tensor x) { return max_pool2d(images(x), 2); }},
    {"attention", 96,
     [](Tensor x) { return scaled_dot_product_attention(heads(x), heads(x), heads(x)); }},
    {"fft", 256, [](Tensor x) { return abs(rfftn(x, {}, {.norm = "ortho"})); }},
    {"cholesky", 256, [](Tensor x) { return cholesky(dominant(x)); }},
    {"solve", 192, [](Tensor x) { return solve(dominant(x), x); }},
    {"eigh_batch", 96, [](Tensor x) { return eigvalsh(batch(x)); }},
};

class ThreadsCompute : public testing::TestWithParam<Workload> {};

TEST_P(ThreadsCompute, WhatOneThreadDoes) {
  const std::int64_t large = GetParam().side;
  const auto compute = GetParam().compute;
  const Runtime shared = wide_runtime();
  const Runtime serial = Runtime::from_json(R"({"plugins": {"cpu": {"threads": 1}}})");
  for (const std::int64_t side : {std::int64_t{16}, large}) {
    const Tensor x = uniform(shared, {side, side}, 0, 1, {.seed = 1});
    std::array<Tensor, host_threads> results;
    on_threads([&](int thread) {
      results[thread] = compute(x);
      EXPECT_TRUE(side != large || loops_shared_out() > 0) << "the pool had no work";
    });
    // Last, so that the threads have met whatever is set up on first use.
    const Tensor alone = compute(serial.wrap(x.data<const float>(), x.shape()));
    const Tensor expected = shared.asarray(values(alone));
    for (const Tensor& result : results) {
      ASSERT_EQ(result.shape(), alone.shape());
      EXPECT_LE(max(abs(flat(result) - expected)).item<double>(), 1e-4) << "at " << side;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ThreadsCompute, testing::ValuesIn(workloads));

TEST(Threads, NestLoopsThatFailNowAndThen) {
  const Runtime runtime = wide_runtime();
  const auto fail = [](std::int64_t, std::int64_t) { throw Error(ErrorCode::io, "no luck"); };
  on_threads([&](int) {
    std::array<std::array<int, 100>, 20> visits{};
    parallel_for(runtime.raw(), visits.size(), 1, [&](std::int64_t row, std::int64_t rows) {
      for (; row < rows; ++row) {
        EXPECT_ERROR(parallel_for(runtime.raw(), 100, 1, fail), io, "no luck");
        parallel_for(runtime.raw(), 100, 1, [&](std::int64_t i, std::int64_t end) {
          for (; i < end; ++i) ++visits[row][i];
        });
      }
    });
    for (const auto& row : visits) EXPECT_EQ(std::ranges::count(row, 1), 100);
  });
}

/// Runs `body` on every thread of the pool at the same time.
void on_whole_pool(const Runtime& runtime, const std::function<void()>& body) {
  // Relaxed, so that meeting orders nothing.
  std::atomic<int> arrived = 0;
  parallel_for(runtime.raw(), pool_threads, 1, [&](std::int64_t, std::int64_t) {
    arrived.fetch_add(1, std::memory_order_relaxed);
    while (arrived.load(std::memory_order_relaxed) < pool_threads) std::this_thread::yield();
    body();
  });
}

// This is what gives the silence of the other tests its meaning.
TEST(ThreadsDeathTest, ThatRaceInALoopAreReported) {
#if !defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "it needs ThreadSanitizer";
#endif
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Runtime runtime = wide_runtime();
  const auto race = [&](const std::function<void()>& body) {
    on_whole_pool(runtime, body);
    std::exit(0);
  };
  int count = 0;
  EXPECT_DEATH(race([&] { ++count; }), "data race.*Helper::work_until");
  const Tensor x = runtime.ones({100});
  EXPECT_DEATH(race([&] { add(x, x, {.out = x}); }), "data race.*run_program");
}

}  // namespace
}  // namespace tenon::test
