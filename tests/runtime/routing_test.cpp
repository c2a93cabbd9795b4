// Copies between devices that have few handlers, and ops on devices that have few kernels.
#include <gtest/gtest.h>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Layout = Tensor (*)(const Tensor&);

/// Each gives a (3, 4) view of a (4, 12) tensor.
constexpr Layout layouts[] = {
    [](const Tensor& x) { return reshape(x[1], {3, 4}); },
    [](const Tensor& x) { return transposed(reshape(x[2], {4, 3})); },
    [](const Tensor& x) { return flip(slice(x[{1, 4}], 1, {.step = 3})); },
    [](const Tensor& x) { return slice(x[{0, 3}], 1, {5, 9}); },
};

TEST(Routes, ServeEveryPairOfDevicesLayoutsAndDTypes) {
  const Runtime runtime;
  add_mock_backend(runtime, {.type = "plain", .devices = 2});
  add_mock_backend(runtime, {.type = "rich", .converts = true});
  const std::pair<DType, DType> pairs[] = {{DType::float32, DType::float32},
                                           {DType::float16, DType::float64},
                                           {DType::float64, DType::float16},
                                           {DType::int8, DType::float32}};
  const auto try_copy = [&](const Device& to, const Device& from, DType to_dtype,
                            DType from_dtype) {
    const Tensor source = counting(runtime, {4, 12}, from_dtype, from);
    std::vector<Tensor> sources{select(source[{0, 1}], 1, 7), slice(source[{0, 3}], 1, {2, 3})};
    for (const Layout layout : layouts) sources.push_back(layout(source));
    for (const Tensor& view : sources) {
      for (const Layout layout : layouts) {
        const Tensor target = runtime.full({4, 12}, -1, to_dtype, to);
        const Tensor expected = runtime.full({4, 12}, -1, to_dtype);
        copy(layout(target), view);
        copy(layout(expected), view.to(Cpu{}));
        ASSERT_EQ(values(target), values(expected)) << from << " to " << to;
      }
    }
    for (const Layout layout : layouts) {
      ASSERT_EQ(values(layout(source)), values(layout(counting(runtime, {4, 12}))));
    }
  };
  for (const char* from : {"cpu", "plain:0", "rich"}) {
    for (const char* to : {"cpu", "plain:0", "plain:1", "rich"}) {
      for (const auto& [to_dtype, from_dtype] : pairs) try_copy(to, from, to_dtype, from_dtype);
    }
  }
}

TEST(Routes, ConvertOnTheSideThatMovesFewerBytes) {
  const Runtime runtime;
  const auto counts = add_mock_backend(runtime, {.converts = true});
  const auto moved = [&](DType to, const char* to_device, DType from, const char* from_device) {
    const std::size_t before = counts->bytes_up + counts->bytes_down;
    copy(runtime.empty({100}, to, to_device), runtime.empty({100}, from, from_device));
    return counts->bytes_up + counts->bytes_down - before;
  };
  EXPECT_EQ(moved(DType::float64, "mock", DType::float16, "cpu"), 200);
  EXPECT_EQ(moved(DType::float16, "mock", DType::float64, "cpu"), 200);
  EXPECT_EQ(moved(DType::float64, "cpu", DType::float16, "mock"), 200);
  EXPECT_EQ(moved(DType::float16, "cpu", DType::float64, "mock"), 200);
  EXPECT_EQ(moved(DType::float16, "mock", DType::float64, "mock"), 0);
}

TEST(Routes, MoveABroadcastSourceOnce) {
  const Runtime runtime;
  const auto counts = add_mock_backend(runtime, {.converts = true});
  const Tensor x = runtime.ones({100, 100}, DType::float32, "mock");
  EXPECT_EQ(counts->bytes_up, 4);
  EXPECT_EQ(values(broadcast_to(x[0], {7, 100})), Numbers(700, 1));
  EXPECT_EQ(counts->bytes_down, 400);
}

TEST(Routes, HaveFinishedWithTheHostsMemoryOnReturn) {
  const Runtime runtime;
  add_mock_backend(runtime);
  float numbers[] = {1, 2};
  const Tensor x = runtime.wrap(numbers, {2}).to("mock");
  numbers[0] = 9;
  copy(runtime.wrap(numbers, {2}), -x);
  EXPECT_EQ(numbers[0], -1);
}

TEST(Fallback, WarnsOncePerOpByDefault) {
  std::vector<std::string> warnings;
  const Runtime runtime({.log = [&](const char* message) { warnings.emplace_back(message); }});
  const auto counts = add_mock_backend(runtime);
  const Tensor x = counting(runtime, {3}, DType::float32, "mock");
  const Tensor y = -(x + 1 + x);
  EXPECT_EQ(y.device(), Device("mock"));
  EXPECT_EQ(values(y), (Numbers{-1, -3, -5}));
  EXPECT_EQ(counts->kernel_calls, 1);
  EXPECT_EQ(warnings,
            std::vector<std::string>{"add: no kernel for float32 on mock:0, so it runs on cpu"});
  sum(y, {}, {.out = x[0]});
  EXPECT_EQ(values(x), (Numbers{-9, 1, 2}));
  EXPECT_EQ(warnings.size(), 2);
}

TEST(Fallback, IsSilentOrAnErrorAsTheConfigSays) {
  int warnings = 0;
  const Runtime silent =
      Runtime::from_json(R"({"fallback": "allow"})", {.log = [&](auto) { ++warnings; }});
  add_mock_backend(silent);
  EXPECT_EQ(exp(silent.zeros({}, {}, "mock")).item<int>(), 1);
  EXPECT_EQ(warnings, 0);

  const Runtime strict = Runtime::from_json(R"({"fallback": "error"})");
  add_mock_backend(strict);
  const Tensor x = strict.ones({2}, {}, "mock");
  EXPECT_EQ(values(flip(-x)), (Numbers{-1, -1}));
  EXPECT_ERROR(exp(x), unsupported, "exp", "float32 on mock:0", "/fallback");
}

TEST(Devices, DoNotMixInOneCall) {
  const Runtime runtime = Runtime::from_json(R"({"fallback": "allow"})");
  add_mock_backend(runtime);
  const Tensor x = runtime.ones({2}, {}, "mock");
  EXPECT_ERROR(x + runtime.ones({2}), invalid_argument, "mock:0 and cpu", "to()");
  EXPECT_EQ(values(x + runtime.ones({})), (Numbers{2, 2}));
  EXPECT_ERROR(x.to("mock:1"), unavailable, "mock:1", "1 device");
  EXPECT_ERROR(x.to("absent"), unavailable, "absent:0", "tenon/plugins");
  EXPECT_EQ(to_string(x), "tensor([1, 1], dtype=float32, device=mock:0)");
}

}  // namespace
}  // namespace tenon::test
