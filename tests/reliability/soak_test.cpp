// Work whose shapes keep changing fills the caches, and then takes no more memory.
//
//     soak_tests --gtest_filter='Soak.*' --rounds=100000
#include <random>
#include <tenon/plugin.hpp>

#include "reliability/footprint.hpp"
#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace tenon::test {
namespace {

int rounds = is_sanitized ? 50 : 1000;

constexpr std::uint64_t cache_limit = 4 << 20;

Tensor loss(const Tensor& x, const Tensor& w) { return sum(relu(matmul(x, w)) * 2 + 1); }

class Soak : public testing::Test {
 protected:
  /// One round, all of whose shapes follow from its number.
  void work(int round) {
    std::minstd_rand random(round + 1);
    random.discard(1);
    const auto size = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const int rows = size(is_sanitized ? 30 : 200);
    const int inner = size(is_sanitized ? 30 : 200);
    const int columns = size(40);
    const Tensor x = runtime.ones({rows, inner});
    const Tensor w = runtime.ones({inner, columns});
    w.set_requires_grad(true);

    loss(x, w).backward();
    fast(x, w).backward();
    EXPECT_EQ(min(w.grad()).item<int>(), 4 * rows);
    const Tensor slope = grad(sum(w * w * w), {w}, {.create_graph = true})[0];
    EXPECT_EQ(max(grad(sum(slope), {w})[0]).item<int>(), 6);

    EXPECT_EQ(einsum("ij,jk,lk->il", {x, w, w})[0][0].item<int>(), inner * columns);
    EXPECT_NEAR(irfft(rfft(x, 0), 0, {.n = rows})[0][0].item<double>(), 1, 1e-4);
    EXPECT_EQ(sum(inv(runtime.eye(columns))).item<int>(), columns);
    EXPECT_EQ(unique_values(sort(x, 0)).size(), 1);
    const Tensor image = reshape(x, {1, 1, rows, inner});
    EXPECT_EQ(sum(conv2d(image, runtime.ones({2, 1, 1, 1}))).item<int>(), 2 * x.size());
    EXPECT_ERROR(matmul(x, runtime.ones({inner + 1})), shape, "matmul");
    // Blocks of every class, some of them too large for the cache.
    std::ignore = runtime.empty({size(1 << size(21))});

    const Profile profile(runtime);
    if (round % 4 == 0) use_files(x, w, round / 4);
  }

  void use_files(const Tensor& x, const Tensor& w, int turn) const {
    const std::string path =
        folder.path() / std::array{"x.npy", "x.safetensors", "x.npz"}[turn % 3];
    save(path, x);
    EXPECT_EQ(sum(load(runtime, path, {.map = turn % 3 != 2})).item<int>(), x.size());
    const std::string file = folder.path() / "graph.safetensors";
    capture([&](Tensor a) { return loss(a, w); }, {.inputs = {"x"}}, x).save(file);
    EXPECT_EQ(Graph::load(runtime, file).run({{"x", x}})[0].tensor.item<int>(),
              loss(x, w).item<int>());
  }

  /// Brings every cache to the same contents, whatever it held.
  Footprint settle() {
    for (int round = 0; round < 16; ++round) work(round);
    for (int length = 1; length <= 64; ++length) std::ignore = rfft(runtime.ones({length}));
    runtime.trim_memory();
    return footprint();
  }

  ScratchFolder folder;
  Runtime runtime = Runtime::from_json(R"({"plugins": {"cpu": {"cache_limit": "4MiB"}}})");
  Compiled<decltype(&loss)> fast = compile(loss, {.cache_size = 16});
};

TEST_F(Soak, ChangingShapesTakeNoMoreMemory) {
  // FFTW keeps a note of every length that it has planned.
  for (int length = 1; length <= 200; ++length) {
    std::ignore = irfft(rfft(runtime.ones({length})), 0, {.n = length});
  }
  const Footprint before = settle();
  const std::uint64_t used = runtime.memory_statistics().used_bytes;
  for (int round = 16; round < 16 + rounds && !HasFailure(); ++round) {
    work(round);
    ASSERT_LE(runtime.memory_statistics().cached_bytes, cache_limit);
  }
  settle();
  EXPECT_EQ(runtime.memory_statistics().used_bytes, used);
  expect_no_growth(before, tenon_thread_count(runtime.raw()) - 1, 32 << 20);
}

TEST_F(Soak, NamesThatAreNotFoundTakeNoMoreMemory) {
  const Tensor x = runtime.ones({1});
  const auto guess = [&](int first, int count) {
    for (int i = first; i < first + count; ++i) {
      const std::string name = "missing.name" + std::to_string(i);
      TenonOpId id = 0;
      tenon_error_free(tenon_op_id(name.c_str(), &id));
      if (i % 10 != 0) continue;
      EXPECT_ERROR(runtime.load_plugin(folder.path() / name), plugin, name);
    }
  };
  guess(0, 5000);
  const Footprint before = footprint();
  guess(5000, 5000);
  expect_no_growth(before, 0);

  EXPECT_ERROR(call("late.twice", {x}), not_found, "there is no op \"late.twice\"");
  add_plugin(runtime, "late", [](Registry& registry) {
    registry.op("late.twice", "").input("x").define([](Tensor a) { return a + a; });
  });
  EXPECT_EQ(call("late.twice", {x})[0].item<int>(), 2);
}

}  // namespace
}  // namespace tenon::test

int main(int count, char** arguments) {
  // glibc counts the free blocks in each thread's cache as allocated, and reads this only at start.
  if (std::getenv("GLIBC_TUNABLES") == nullptr) {
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    execv("/proc/self/exe", arguments);
  }
  testing::InitGoogleTest(&count, arguments);
  constexpr std::string_view flag = "--rounds=";
  for (const std::string_view argument : std::span(arguments + 1, arguments + count)) {
    if (!argument.starts_with(flag)) throw std::invalid_argument(std::string(argument));
    tenon::test::rounds = std::stoi(std::string(argument.substr(flag.size())));
  }
  return RUN_ALL_TESTS();
}
