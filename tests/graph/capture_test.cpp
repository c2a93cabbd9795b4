// What `compile` captures, when it does so again, and what it refuses.
#include <gtest/gtest.h>

#include <tenon/compile.hpp>
#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

class Compile : public testing::Test {
 protected:
  Runtime runtime;
  Tensor x = counting(runtime, {2, 2});
  int captures = 0;
};

TEST_F(Compile, TakesAndGivesTensorsListsAndTuples) {
  const auto fast = compile([](const std::vector<Tensor>& terms, Tensor a, const Tensor& missing) {
    for (const Tensor& term : terms) a = a + term;
    return std::pair(a, missing.defined() ? a - missing : -a);
  });
  const auto [total, other] = fast(std::vector{x, x}, x, Tensor());
  EXPECT_EQ(values(total), (Numbers{0, 3, 6, 9}));
  EXPECT_EQ(values(other), (Numbers{0, -3, -6, -9}));
  EXPECT_EQ(values(fast(std::vector{x}, x, x).second), values(x));
  EXPECT_EQ(compile([](auto a) { return unstack(a); })(x).size(), 2);
  EXPECT_EQ(values(compile([&] { return runtime.arange(2) + 1; })()), (Numbers{1, 2}));
  EXPECT_TRUE(compile([] { return std::vector<Tensor>(); })().empty());
}

TEST_F(Compile, CapturesOnceForEachFormOfArguments) {
  const auto fast = compile([&](Tensor a) { return ++captures, a * 2; });
  fast(x);
  EXPECT_EQ(values(fast(transposed(x))), (Numbers{0, 4, 2, 6}));
  EXPECT_EQ(captures, 1);
  fast(reshape(x, {4}));
  fast(astype(x, DType::float64));
  x.set_requires_grad(true);
  EXPECT_TRUE(fast(x).requires_grad());
  const NoGradScope off;
  EXPECT_FALSE(fast(x).requires_grad());
  EXPECT_EQ(captures, 5);
}

TEST_F(Compile, TheCacheDropsWhatWasUsedLongestAgo) {
  const auto fast = compile([&](Tensor a) { return ++captures, a + 1; }, {.cache_size = 2});
  for (const int size : {1, 2, 1, 3, 1}) fast(runtime.ones({size}));
  EXPECT_EQ(captures, 3);
  fast(runtime.ones({2}));
  EXPECT_EQ(captures, 4);
}

TEST_F(Compile, FreezesCppValuesAndReadsClosedOverTensorsAtEachCall) {
  double scale = 2;
  float lent[] = {1, 1};
  const Tensor offset = runtime.zeros({});
  const auto fast = compile([&, borrowed = runtime.wrap(lent, {2})](Tensor a) {
    return (a * scale) + exp(offset * 0) * offset + borrowed + runtime.asarray({0.F, 100.F});
  });
  EXPECT_EQ(values(fast(x)), (Numbers{1, 103, 5, 107}));
  scale = 3;
  lent[0] = 2;
  offset += 10;
  EXPECT_EQ(values(fast(x)), (Numbers{12, 113, 16, 117}));
}

TEST_F(Compile, RandomStateAdvancesAsWithoutIt) {
  const auto draw = [&](Tensor a) {
    std::ignore = normal(runtime, {3});
    return a + uniform(runtime, {2, 2}, 1, 3) - uniform(runtime, {2, 2}, 1, 3);
  };
  const std::vector expected{values(draw(x)), values(draw(x))};
  set_random_state(runtime, {});
  const auto fast = compile(draw);
  EXPECT_EQ((std::vector{values(fast(x)), values(fast(x))}), expected);
  EXPECT_EQ(random_state(runtime).draws, 6);
}

TEST_F(Compile, AnOpWithEffectsRunsOnceInEachCallAndNotDuringCapture) {
  static std::vector<std::int64_t> seen;
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.log", "")
        .input("x")
        .attribute("tag", 0)
        .elementwise()
        .effects()
        .define([](Tensor a, std::int64_t tag) { return seen.push_back(tag), a; });
  });
  const auto fast = compile([](Tensor a) {
    for (const int tag : {2, 1, 1}) call("acme.log", {a * tag}, {{"tag", tag}});
    return a;
  });
  fast(x);
  fast(x);
  EXPECT_EQ(std::exchange(seen, {}), (std::vector<std::int64_t>{2, 1, 1, 2, 1, 1}));
}

TEST_F(Compile, ResultsShareMemoryWithNothing) {
  const auto fast = compile([&](Tensor a) {
    return std::vector{a, a + 1, a + 1, runtime.ones({2, 2}), broadcast_to(a[0] + 1, {2, 2})};
  });
  for (const Tensor& result : fast(x)) result *= 2;
  const std::vector<Tensor> results = fast(x);
  results[1] *= 2;
  EXPECT_EQ(values(x), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(values(results[2]), (Numbers{1, 2, 3, 4}));
  EXPECT_EQ(values(results[3]), (Numbers{1, 1, 1, 1}));
}

TEST_F(Compile, AViewOfAnArgumentIsNeverOverwritten) {
  EXPECT_EQ(values(compile([](Tensor a) { return reshape(a, {4}) + 1; })(x)),
            (Numbers{1, 2, 3, 4}));
  EXPECT_EQ(values(x), (Numbers{0, 1, 2, 3}));
}

TEST_F(Compile, ReadingAValueIsAnError) {
  const auto branch = compile([](Tensor a) { return sum(a).item<float>() > 0 ? a : -a; });
  EXPECT_ERROR(branch(x), capture, "compile", "cannot read a tensor's value");
  EXPECT_ERROR(compile([&] { return x * x.accessor<const float, 2>()(0, 1); })(), capture, "read");
  EXPECT_ERROR(compile([&] { return x * random_state(runtime).draws; })(), capture, "random state");
  EXPECT_ERROR(compile([&] { return freeze(x); })(), capture, "freeze");
}

TEST_F(Compile, WritingThroughAPointerIsAnErrorAndChangesNothing) {
  EXPECT_ERROR(compile([&] { return *x.data<float>() = 7, x; })(), capture, "through a pointer");
  EXPECT_EQ(values(x), (Numbers{0, 1, 2, 3}));
  x.set_requires_grad(true);
  EXPECT_ERROR(compile([](Tensor a) { return sum(a).backward(), a; })(x), capture, "use grad");
}

TEST_F(Compile, ANewTensorCanBeFilledUntilItIsUsed) {
  const auto function = [&](Tensor a) {
    const Tensor table = runtime.empty({});
    *table.data<float>() = 5;
    const Tensor result = a + table;
    if (captures++ > 0) *table.data<float>() = 6;
    return result;
  };
  EXPECT_EQ(values(compile(function)(x)), (Numbers{5, 6, 7, 8}));
  EXPECT_ERROR(compile(function)(x), capture, "through a pointer");
}

TEST_F(Compile, AWriteThroughAPointerThatWasKeptIsNoticed) {
  const auto refills = compile([&](Tensor a) {
    const Tensor factor = runtime.empty({});
    float& element = *factor.data<float>();
    for (const float next : {1.F, 2.F, 1.F}) {
      element = next;
      a = a * factor;
    }
    return a;
  });
  EXPECT_ERROR(refills(x), capture, "through a pointer");
}

TEST_F(Compile, ADefinitionThatCallsItselfIsAnError) {
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.self", "").input("x").elementwise().define([](Tensor a) {
      return call("acme.self", {a})[0] + call("acme.self", {a})[0];
    });
  });
  EXPECT_ERROR(compile([](Tensor a) { return call("acme.self", {a}); })(x), plugin, "32 deep");
}

TEST_F(Compile, SizesThatDependOnTheDataAreAnError) {
  EXPECT_ERROR(compile([](Tensor a) { return a[a > 1]; })(x), capture, "depends on the data");
  EXPECT_ERROR(compile([](Tensor a) { return nonzero(a); })(x), capture, "nonzero");
  EXPECT_EQ(values(compile([](Tensor a) { return repeat(a[1], 2); })(x)), (Numbers{2, 2, 3, 3}));
}

TEST_F(Compile, APlaceholderThatEscapesIsRefused) {
  Tensor escaped;
  std::string printed;
  compile([&](Tensor a) { return printed = to_string(escaped = a + 1), a; })(x);
  EXPECT_EQ(printed, "tensor(..., shape=(2, 2), dtype=float32)");
  EXPECT_ERROR(escaped + 1, capture, "no elements");
  EXPECT_ERROR(escaped.to_vector<float>(), capture, "no elements");
  EXPECT_ERROR(compile([&](Tensor a) { return a + escaped; })(x), capture, "another function");
}

TEST_F(Compile, AFailedCaptureLeavesAllAsItWas) {
  const auto fast = compile([&](Tensor a, Tensor b) {
    if (++captures == 1) throw std::runtime_error("not yet");
    return a + b;
  });
  EXPECT_ERROR(fast(x, x), foreign, "not yet");
  EXPECT_ERROR(fast(x, runtime.ones({3})), shape, "add", "(2, 2)", "(3,)");
  EXPECT_ERROR(fast(x, Runtime().ones({2})), invalid_argument, "runtime");
  EXPECT_EQ(values(fast(x, x)), values(x + x));
}

TEST_F(Compile, OneCompiledFunctionCallsAnother) {
  const auto inner = compile([](Tensor a) { return a * a; });
  EXPECT_EQ(values(compile([&](Tensor a) { return inner(a + 1) - 1; })(x)), (Numbers{0, 3, 8, 15}));
}

TEST_F(Compile, APluginThatIsLoadedLaterOverridesKernels) {
  const auto fast = compile([](Tensor a) { return negative(a) + 1; });
  fast(x);
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.kernel("negative", "cpu", [](Tensor a, Tensor out) { copy(out, a); }, {.priority = 1});
  });
  EXPECT_EQ(values(fast(x)), (Numbers{1, 2, 3, 4}));
}

}  // namespace
}  // namespace tenon::test
