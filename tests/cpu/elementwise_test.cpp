// The elementwise engine: layouts, casts, overlap, large tensors and outsiders' functions.
#include <pthread.h>

#include <tenon/plugin.hpp>

#include "cpu/fixture.hpp"
#include "support/errors.hpp"

namespace tenon::test {
namespace {

class Engine : public OnEachTarget {
 protected:
  DType any_dtype() {
    return one_of({DType::int8, DType::int64, DType::bfloat16, DType::float32, DType::float32,
                   DType::float64, DType::complex128});
  }
};

std::vector<int> differences(const Tensor& a, const Tensor& b, const Shape& sizes) {
  std::vector<int> result = broadcast_to(a, sizes).to_vector<int>();
  std::ranges::transform(result, broadcast_to(b, sizes).to_vector<int>(), result.begin(),
                         std::minus());
  return result;
}

TEST_P(Engine, TakesAnyMixOfLayoutsAndDtypes) {
  for (int trial = 0; trial < 200; ++trial) {
    const Shape sizes = shape(trial % 10 == 0 ? 100'000 : 5'000);
    const Tensor a = tensor(runtime, sizes, any_dtype());
    const Tensor b = broadcastable(runtime, sizes, below(2) == 0 ? a.dtype() : any_dtype());
    const Tensor out = tensor(runtime, sizes, result_type(a.dtype(), b.dtype()));
    SCOPED_TRACE(layout_of(a) + layout_of(b) + layout_of(out));
    subtract(a, b, {.out = out});
    ASSERT_TRUE(out.to_vector<int>() == differences(a, b, sizes));
    // The gaps in the output's storage are still zero.
    copy(out, runtime.zeros({}));
    ASSERT_TRUE(out.storage().to_vector<int>() == std::vector<int>(out.storage().size()));
  }
}

TEST_P(Engine, BroadcastsEitherInputAlongRowsOrColumns) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const Shape& sizes : {Shape{3, 5, 33}, Shape{2, 301, 130}, Shape{2, 2, 20'001}}) {
      const Tensor wider = clone(tensor(runtime, {sizes[0], sizes[1], sizes[2] + 1}, dtype));
      const Tensor a = slice(wider, 2, {.start = 1});
      for (const Shape& part : {Shape{}, Shape{sizes[2]}, Shape{sizes[1], 1}, sizes}) {
        const Tensor b = clone(tensor(runtime, part, dtype));
        EXPECT_TRUE((a - b).to_vector<int>() == differences(a, b, sizes)) << sizes << part;
        EXPECT_TRUE((b - a).to_vector<int>() == differences(b, a, sizes)) << sizes << part;
      }
    }
  }
}

TEST_P(Engine, WorksInPlace) {
  for (int trial = 0; trial < 60; ++trial) {
    const Shape sizes = shape(20'000);
    const Tensor a = tensor(runtime, sizes, any_dtype());
    const Tensor b = broadcastable(runtime, sizes, DType::int8);
    const std::vector<int> expected = differences(a, b, sizes);
    a -= b;
    ASSERT_TRUE(a.to_vector<int>() == expected) << layout_of(a) << layout_of(b);
  }
}

TEST_P(Engine, ReadsWindowsThatOverlapEachOther) {
  const Tensor line = tensor(runtime, {4000}, DType::int32);
  const Tensor windows = strided_view(contiguous(line), {{2000, 5}, DType::int32}, {1, 1});
  const Tensor row = tensor(runtime, {5}, DType::int32);
  EXPECT_TRUE((windows - row).to_vector<int>() == differences(windows, row, windows.shape()));
}

TEST_P(Engine, StreamsLargeOutputsAtAnyAlignment) {
  const Tensor rows = tensor(runtime, {1651, 1}, DType::float64);
  const Tensor columns = tensor(runtime, {1303}, DType::float64);
  const Tensor a = clone(broadcast_to(rows, {1651, 1303}));
  const Tensor b = clone(broadcast_to(columns, a.shape()));
  const Tensor crossed = permute_dims(clone(permute_dims(b, {1, 0})), {1, 0});
  const Tensor expected = clone(a);
  expected -= b;
  for (const Tensor& second : {b, crossed}) {
    const Tensor padded = runtime.zeros({1651, 1305}, DType::float64);
    const Tensor out = subtract(a, second, {.out = slice(padded, 1, {.start = 1, .stop = -1})});
    EXPECT_TRUE(out.to_vector<double>() == expected.to_vector<double>());
    EXPECT_TRUE((a - second).to_vector<double>() == expected.to_vector<double>());
    EXPECT_EQ(slice(padded, 1, {.step = 1304}).to_vector<int>(), std::vector<int>(2 * 1651));
  }
}

TEST_P(Engine, StreamsFunctionsWithTheSameBits) {
  const Tensor row = tensor(runtime, {1301}, DType::float32) / 7;
  const Tensor x = clone(broadcast_to(row, {2500, 1301}));
  const Tensor line = runtime.zeros({x.size() + 2});
  const Tensor out = reshape(line[{.start = 1, .stop = -1}], x.shape());
  for (const auto function : {tenon::exp, tenon::tanh}) {
    function(x, {.out = out});
    EXPECT_TRUE(allclose(out, function(row, {}), {.rtol = 0, .atol = 0}));
    EXPECT_TRUE(holds(line[{.step = x.size() + 1}], {0, 0}));
  }
}

TEST_P(Engine, RunsAnOutsidersFunctionAndReportsItsError) {
  add_plugin(runtime, "acme", [](Registry& registry) {
    auto& op = registry.op("acme.blend", "A sum of five, which refuses a negative first.");
    for (const char* name : {"a", "b", "c", "d", "e"}) op.input(name);
    op.scalar([](float a, float b, float c, float d, float e) {
      if (a < 0) throw Error(ErrorCode::out_of_range, "a is negative");
      return a + b + c + d + e;
    });
  });
  for (const int count : {1, 300'000}) {
    const Tensor x = runtime.ones({count});
    EXPECT_EQ(call("acme.blend", {x, x, 2, flip(x), x}).front().to_vector<int>(),
              std::vector<int>(count, 6));
    copy(x[-1], runtime.full({}, -1));
    EXPECT_ERROR(call("acme.blend", {x, x, x, x, x}), out_of_range, "a is negative");
  }
}

TEST_P(Engine, FitsASmallStack) {
  Tensor x = runtime.ones({400, 400}, DType::float16);
  const auto body = [](void* argument) -> void* {
    Tensor& square = *static_cast<Tensor*>(argument);
    square = sum(square + permute_dims(square, {1, 0}), 0);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, body, &x), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(x.to_vector<int>(), std::vector<int>(400, 800));
}

TENON_ON_EACH_TARGET(Engine);

}  // namespace
}  // namespace tenon::test
