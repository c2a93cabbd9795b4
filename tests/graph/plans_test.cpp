// Compiled functions that write in place, and what their runs cost, share and obey.
#include <gtest/gtest.h>

#include <atomic>
#include <tenon/plugin.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

class Plans : public testing::Test {
 protected:
  [[nodiscard]] std::uint64_t requests() const {
    const MemoryStatistics memory = runtime.memory_statistics();
    return memory.allocations + memory.reuses;
  }

  const Runtime runtime;
};

TEST_F(Plans, WriteIntoArgumentsAndMayReturnNothing) {
  const auto step = compile([](Tensor next, Tensor u) { copy(next, u * 0.5); });
  const Tensor u = runtime.asarray({2.0, 4.0, 8.0});
  step(u[Slice{1}], u[Slice{0, 2}]);
  EXPECT_EQ(values(u), Numbers({2, 1, 2}));
  step(u, u);
  EXPECT_EQ(values(u), Numbers({1, 0.5, 1}));
  EXPECT_ERROR(step(freeze(u), u), invalid_argument, "read-only");
  EXPECT_ERROR(step(broadcast_to(u[0], {3}), u), invalid_argument, "overlaps itself");
}

TEST_F(Plans, ChangeOneRowOfACacheWithoutACopyOfTheRest) {
  const Tensor cache = runtime.zeros({1 << 14, 2, 8});
  const auto step = compile([&](Tensor position, Tensor row) {
    copy(cache[position], row * 2);
    copy(cache.index({position + 1, position}), row);
    slice_update(cache, row, 0, {5, 6}, {.out = cache});
    cache[7] += row;
    position += 1;
  });
  const Tensor position = runtime.zeros({1}, DType::int64);
  const std::uint64_t before = runtime.memory_statistics().peak_bytes;
  for (int i = 1; i <= 2; ++i) step(position, runtime.full({8}, i * 1.0));
  EXPECT_LT(runtime.memory_statistics().peak_bytes - before, (1U << 20) / 2);
  EXPECT_EQ(values(cache.index({Slice{0, 8}, Slice{}, 3})),
            Numbers({2, 2, 4, 4, 0, 2, 0, 0, 0, 0, 2, 2, 0, 0, 3, 3}));
}

TEST_F(Plans, WriteThroughAViewJustWhereEagerCodeHasOne) {
  const auto bump = compile([](Tensor x) {
    reshape(x, {-1}) += 1;
    contiguous(x) += 10;
    astype(x, x.dtype(), {.copy = false}) += 100;
    clone(x) += 1000;
  });
  const Tensor x = runtime.zeros({2, 2});
  bump(x);
  EXPECT_EQ(values(x), Numbers(4, 111));
  bump(matrix_transpose(x));
  EXPECT_EQ(values(x), Numbers(4, 211));
  const auto cleared = compile([](Tensor y) {
    const Tensor rows = exp(y);
    copy(rows, matrix_transpose(y));
    Tensor doubled = rows * 2;
    copy(reshape(doubled, {-1}), 0);
    return doubled;
  });
  EXPECT_EQ(values(cleared(x)), Numbers(4, 0));
}

TEST_F(Plans, StartEachRunWithWhatTheFunctionMadeItself) {
  const auto padded = compile([&](Tensor x) {
    const Tensor result = runtime.asarray({1.0, 2.0, 3.0});
    result[Slice{1}] += x;
    const Tensor fresh = runtime.empty({3});
    copy(fresh, result);
    return fresh;
  });
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(values(padded(runtime.ones({2}))), Numbers({1, 3, 4}));
  Tensor kept;
  const auto keeps = [&](Tensor x) { (kept = runtime.asarray({1.0})) += x; };
  EXPECT_ERROR(compile(keeps)(runtime.ones({1})), capture, "make it outside");
}

TEST_F(Plans, RefuseWritesThatWouldSpoilAGradient) {
  const Tensor w = runtime.ones({2});
  const Tensor x = runtime.ones({2});
  const auto bump = compile([&](Tensor y) { w += y; });
  bump(x);
  w.set_requires_grad(true);
  EXPECT_ERROR(bump(x), gradient, "not recorded");
  const auto overwrites = compile([&](Tensor saved, Tensor target) {
    const Tensor loss = sum(w * flip(saved));
    target += 1;
    return grad(loss, {w});
  });
  EXPECT_EQ(values(overwrites(x, clone(x))[0]), Numbers({1, 1}));
  EXPECT_ERROR(overwrites(x, x), capture, "shares memory");
  EXPECT_ERROR(compile([&](Tensor y) { return overwrites(y, y); })(x), gradient, "overwritten");
  const Tensor loss = sum(w * x);
  compile([](Tensor y) { y *= 2; })(x);
  EXPECT_ERROR(loss.backward(), gradient, "overwritten");
}

TEST_F(Plans, ShowTheirWritesButCannotSaveThem) {
  const Graph graph = capture([](Tensor x) { return sum(x += 1); }, {}, runtime.ones({2}));
  EXPECT_NE(to_string(graph, {.optimized = true}).find("}\nwrite input0 = %1\n"),
            std::string::npos);
  EXPECT_ERROR(graph.save(testing::TempDir() + "writes.safetensors"), unsupported,
               "write in place");
}

TEST_F(Plans, AllocateOneArenaBesideTheirResults) {
  const auto network = compile([](Tensor x, Tensor w) {
    for (int i = 0; i < 20; ++i) x = softmax(relu(matmul(matrix_transpose(x), w)) + x);
    return x;
  });
  const Tensor x = runtime.ones({4, 4});
  std::ignore = network(x, x);
  const std::uint64_t before = requests();
  const Tensor y = network(x, x);
  EXPECT_EQ(requests() - before, 2U);
  EXPECT_EQ(values(y), Numbers(16, 0.25));
}

TEST_F(Plans, ServeManyThreadsAtOnce) {
  const Tensor w = freeze(runtime.ones({8, 8}));
  const auto network = compile([&](Tensor x) { return sum(matmul(matmul(flip(x), w) + 1, w)); });
  std::vector<std::jthread> threads(4);
  for (int k = 0; std::jthread & thread : threads) {
    thread = std::jthread([&, own = k++] {
      const Tensor x = runtime.full({2, 8}, own * 1.0);
      for (int i = 0; i < 200; ++i) EXPECT_EQ(network(x).item<int>(), 128 * ((8 * own) + 1));
    });
  }
}

TEST_F(Plans, AreKeptForManyShapes) {
  int captures = 0;
  const auto doubled = compile([&](Tensor x) { return ++captures, x * 2; });
  for (int i = 0; i < 400; ++i) std::ignore = doubled(runtime.ones({i % 200}));
  EXPECT_EQ(captures, 200);
}

TEST_F(Plans, AreKeptWithinABoundOnTheirConstants) {
  const Tensor table = freeze(runtime.ones({1 << 20}));
  const auto scaled = compile([&](Tensor x) { return (table * x.size()) + sum(x); });
  for (int size = 1; size < 40; ++size) std::ignore = scaled(runtime.ones({size}));
  EXPECT_LE(runtime.memory_statistics().used_bytes, 76U << 20);
}

TEST_F(Plans, StopBetweenTwoOps) {
  std::atomic<bool> stop = false;
  add_plugin(runtime, "acme", [&](Registry& registry) {
    registry.op("acme.interrupt", "")
        .input("x")
        .effects()
        .shape([](const TensorSpec& x) { return x; })
        .kernel("cpu", [&](const Tensor& x, const Tensor& out) {
          copy(out, x);
          std::jthread([&] { stop = true; }).join();
        });
  });
  const auto steps = compile([](Tensor x) {
    x += 1;
    x += call("acme.interrupt", {x})[0];
  });
  const Tensor x = runtime.zeros({});
  {
    const StopScope scope(stop);
    EXPECT_ERROR(steps(x), stopped, "stopped");
  }
  EXPECT_EQ(x.item<int>(), 1);
  steps(x);
  EXPECT_EQ(x.item<int>(), 4);
}

}  // namespace
}  // namespace tenon::test
