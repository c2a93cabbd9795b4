// Every shape of op, and the three ways to compute one.
#include <gtest/gtest.h>

#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"
#include "support/with_ops.hpp"

namespace tenon::test {
namespace {

Tensor scaled_sum(const Tensor& x, const Tensor& y, double scale) { return x + (y * scale); }

TEST(Definitions, TakePlainFunctionsAndRunOnAnyDevice) {
  const Runtime runtime = with_ops(
      [](Registry& registry) {
        registry.op("acme.axpy", "")
            .input("x")
            .input("y")
            .attribute("scale", 2.0)
            .elementwise()
            .define(scaled_sum);
      },
      R"({"fallback": "allow"})");
  add_mock_backend(runtime);
  const Tensor x = counting(runtime, {3}, DType::int8);
  EXPECT_EQ(values(call("acme.axpy", {x, 0.5})[0]), (Numbers{1, 2, 3}));
  const Tensor y = call("acme.axpy", {1.0, x.to("mock")}, {{"scale", 3}})[0];
  EXPECT_EQ(y.device(), Device("mock"));
  EXPECT_EQ(values(y), (Numbers{1, 4, 7}));
  EXPECT_ERROR(call("acme.axpy", {x, x}), plugin, "definition gives [float32 (3,)]", "[int8 (3,)]");
}

TEST(ScalarFunctions, GetBroadcastsLayoutsCastsAndThreads) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.mix", "")
        .input("a")
        .input("b")
        .attribute("weight", 0.25)
        .promotes_to_floating()
        .scalar<float, double>(
            [](auto a, auto b, double weight) { return a + ((b - a) * weight); });
    registry.op("acme.is_odd", "").input("x").scalar([](std::int32_t x) { return x % 2 != 0; });
    registry.op("acme.root", "").input("x").scalar([](double x) {
      if (x < 0) throw std::domain_error("negative");
      return std::sqrt(x);
    });
  });
  const Tensor column = flip(counting(runtime, {2, 1}, DType::int8));
  for (const DType dtype : {DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor y = call("acme.mix", {column, counting(runtime, {2}, dtype)})[0];
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_EQ(values(y), (Numbers{0.75, 1, 0, 0.25}));
  }
  const Tensor odd = call("acme.is_odd", {counting(runtime, {1000000}, DType::int32)})[0];
  EXPECT_EQ(odd.dtype(), DType::bool_);
  EXPECT_EQ(sum(odd).item<int>(), 500000);
  EXPECT_ERROR(call("acme.is_odd", {column}), unsupported, "int8 on cpu", "cpu (int32)");
  EXPECT_ERROR(call("acme.root", {999998 - counting(runtime, {1000000}, DType::float64)}), foreign,
               "acme.root: negative");
}

TEST(Kernels, FillSeveralOutputsWithThreadsAndScratch) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.both", "")
        .input("x")
        .shape([](const TensorSpec& x) { return std::pair(x, TensorSpec{x.shape, DType::bool_}); })
        .kernel<float, double>(
            "cpu", []<class T>(const Context& context, Tensor x, Tensor twice, Tensor positive) {
              const auto in = x.accessor<const T, 1>();
              const auto first = twice.accessor<T, 1>();
              const auto second = positive.accessor<bool, 1>();
              T* scratch = context.scratch<T>(static_cast<std::size_t>(in.size(0)));
              context.parallel_for(in.size(0), 1, [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t i = begin; i < end; ++i) {
                  scratch[i] = in(i);
                  first(i) = 2 * scratch[i];
                  second(i) = in(i) > 0;
                }
              });
            });
  });
  const Tensor x = counting(runtime, {3}, DType::float64);
  const auto outputs = call("acme.both", {flip(x)});
  EXPECT_EQ(values(outputs[0]), (Numbers{4, 2, 0}));
  EXPECT_EQ(values(outputs[1]), (Numbers{1, 1, 0}));
  call_into({flip(x), outputs[0]}, "acme.both", {x});
  EXPECT_EQ(values(x), (Numbers{4, 2, 0}));
  EXPECT_EQ(values(outputs[0]), (Numbers{0, 1, 1}));
  EXPECT_ERROR(call_into({x}, "acme.both", {x}), invalid_argument, "2 outputs", "1 targets");
  EXPECT_ERROR(call_into({x, x}, "acme.both", {x}), invalid_argument, "same target");
}

TEST(Kernels, MakeOutputsWhoseSizeDependsOnTheData) {
  const Runtime runtime = with_ops(
      [](Registry& registry) {
        registry.op("acme.positive", "")
            .input("x")
            .kernel<float>("cpu",
                           [](Tensor x) {
                             const std::span all(x.data<const float>(),
                                                 static_cast<std::size_t>(x.size()));
                             std::vector<float> kept;
                             std::ranges::copy_if(all, std::back_inserter(kept),
                                                  [](float value) { return value > 0; });
                             return x.runtime().asarray(kept, {}, x.device());
                           },
                           {.contiguous = true});
      },
      R"({"fallback": "allow"})");
  add_mock_backend(runtime);
  const Tensor x = flip(runtime.asarray({1.F, -1.F, 2.F}));
  EXPECT_EQ(values(call("acme.positive", {x})[0]), (Numbers{2, 1}));
  EXPECT_EQ(call("acme.positive", {x.to("mock")})[0].device(), Device("mock"));
  EXPECT_ERROR(call_into({x}, "acme.positive", {x}), shape, "(2,)", "(3,)");
}

TEST(Kernels, OverrideShippedOnesAndMayDecline) {
  const Runtime runtime = with_ops([](Registry& registry) {
    const auto filling = [](int value, std::int64_t size) {
      return [=](Tensor x1, Tensor x2, Tensor out) {
        if (x1.size() != size || x2.size() != size) return false;
        copy(out, out.runtime().full({}, value));
        return true;
      };
    };
    registry.kernel<float>("add", "cpu", filling(7, 2), {.priority = 5});
    registry.kernel<float>("add", "cpu", filling(8, 2));
    registry.kernel<float>("add", "cpu", filling(9, 3));
    registry.kernel<float>("add", "cpu", filling(0, 1), {.priority = -1});
  });
  EXPECT_EQ((runtime.ones({2}) + 1)[0].item<int>(), 7);
  EXPECT_EQ((runtime.ones({3}) + 1)[0].item<int>(), 9);
  EXPECT_EQ((runtime.ones({1}) + 1)[0].item<int>(), 2);
  EXPECT_EQ((runtime.ones({2}, DType::float64) + 1)[0].item<int>(), 2);
}

TEST(Kernels, MayComeBeforeTheirOpAndGiveWayToItsDefinition) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.kernel<float>("later.op", "cpu", [](Tensor x) { return x * 2; });
  });
  EXPECT_ERROR(call("later.op", {runtime.ones({})}), not_found, "later.op");
  add_plugin(runtime, "later", [](Registry& registry) {
    registry.op("later.op", "").input("x").define([](Tensor x) { return x * 3; });
  });
  EXPECT_EQ(call("later.op", {runtime.ones({})})[0].item<int>(), 2);
  EXPECT_EQ(call("later.op", {runtime.ones({}, DType::int8)})[0].item<int>(), 3);
}

TEST(Kernels, ThatCallTheirOwnOpFailWithoutExhaustingTheStack) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.kernel("exp", "cpu", [](Tensor x, Tensor out) { exp(x, {.out = out}); });
  });
  EXPECT_ERROR(exp(runtime.ones({2})), plugin, "exp", "call its own op");
}

TEST(Inputs, MayBeListsOrLeftOut) {
  const Runtime runtime = with_ops([](Registry& registry) {
    registry.op("acme.between", "")
        .input("first")
        .input_list("middle")
        .input("last")
        .define([](Tensor first, const std::vector<Tensor>& middle, Tensor last) {
          return std::tuple(last, concat(middle), first);
        });
    registry.op("acme.shift", "").input("x").optional_input("by").define([](Tensor x, Tensor by) {
      return by.defined() ? x + by : x;
    });
  });
  const Tensor x = counting(runtime, {4, 1});
  const auto outputs = call("acme.between", {x[0], x[1], x[2], x[3]});
  EXPECT_EQ(values(concat(outputs)), (Numbers{3, 1, 2, 0}));
  EXPECT_ERROR(call("acme.between", {x, x}), invalid_argument, "2 inputs",
               "(first, middle..., last)");
  EXPECT_EQ(call("acme.shift", {x[1]})[0].item<int>(), 1);
  EXPECT_EQ(call("acme.shift", {x[1], Tensor()})[0].item<int>(), 1);
  EXPECT_EQ(call("acme.shift", {x[1], 5})[0].item<int>(), 6);
}

TEST(Attributes, ArriveTypedAndAreCheckedByName) {
  std::string seen;
  const Runtime runtime = with_ops([&](Registry& registry) {
    registry.op("acme.show", "")
        .attribute<int>("count")
        .attribute("mode", "fast")
        .attribute("weights", std::vector{0.5})
        .attribute("dtype", DType::int8)
        .attribute<Axes>("axis")
        .attribute("shift", std::complex(0.0, 1.0))
        .define([&](const Context& context, std::int8_t count, const std::string& mode,
                    const std::vector<double>& weights, DType dtype, const Axes& axis,
                    std::complex<double> shift) {
          std::ostringstream out;
          out << +count << mode << weights.back() << dtype
              << (axis.all() ? "all" : to_string(axis.list())) << shift;
          seen = out.str();
          return context.runtime().empty({});
        });
  });
  const auto show = [&](const Attributes& attributes) {
    runtime.call("acme.show", {}, attributes);
    return seen;
  };
  EXPECT_EQ(show({{"count", 3}}), "3fast0.5int8all(0,1)");
  EXPECT_EQ(show({{"shift", 2},
                  {"axis", -1},
                  {"dtype", "half"},
                  {"weights", {1, 2}},
                  {"mode", "a"},
                  {"count", 1}}),
            "1a2float16(-1,)(2,0)");
  EXPECT_ERROR(show({}), invalid_argument, "acme.show", R"("count" (an integer) is missing)");
  EXPECT_ERROR(show({{"count", 1.5}}), invalid_argument,
               R"("count" must be an integer, not a real)");
  EXPECT_ERROR(show({{"count", 1}, {"mode", std::nullopt}}), invalid_argument, "text, not none");
  EXPECT_ERROR(show({{"count", 300}}), out_of_range, R"("count" is 300)", "int8");
  EXPECT_ERROR(show({{"cuont", 1}}), invalid_argument, R"(did you mean "count"?)");
  EXPECT_ERROR(show({{"count", 1}, {"count", 1}}), invalid_argument, "twice");
  EXPECT_ERROR(runtime.call("acme.shwo"), not_found, R"(did you mean "acme.show"?)");
}

TEST(AnAxisInEmptyBraces, IsTheDefaultOne) {
  const Tensor x = reshape(Runtime().asarray({1, 2, 3, 4}), {2, 2});
  EXPECT_EQ(values(sort(x, {}, {.descending = true})), (Numbers{2, 1, 4, 3}));
  EXPECT_EQ(values(sort(x, 0, {.descending = true})), (Numbers{3, 4, 1, 2}));
}

TEST(TextWithAZero, IsRefusedAndNotCutShort) {
  const Runtime runtime;
  const Tensor x = runtime.ones({1});
  const auto invalid = [](const std::string& text) { return text + '\0' + "more"; };
  EXPECT_ERROR(Runtime::from_json(invalid("{}")), invalid_argument, "zero");
  EXPECT_ERROR(Runtime::from_file(invalid("a.json")), invalid_argument, "zero");
  EXPECT_ERROR(runtime.load_plugin(invalid("a.so")), invalid_argument, "zero");
  EXPECT_ERROR(Profile(runtime).save_trace(invalid("trace.json")), invalid_argument, "zero");
  EXPECT_ERROR(call(invalid("exp"), {x}), invalid_argument, "zero");
  EXPECT_ERROR(call("einsum", {x}, {{"subscripts", invalid("i")}}), invalid_argument, "zero");
  EXPECT_ERROR(x.to(invalid("cpu")), invalid_argument, "zero");
  EXPECT_ERROR(parse_dtype(invalid("int8")), invalid_argument, "zero");
}

TEST(ArgumentHelpers, VisitAndCountAnyMix) {
  const Runtime runtime;
  const Tensor leaf = variable(runtime, {1});
  const std::vector<Tensor> list{runtime.full({}, 2), leaf * 3};
  std::ostringstream out;
  for_each_argument(
      [&]<class T>(const T& argument) {
        if constexpr (std::is_same_v<T, Tensor>) {
          out << argument.template item<int>();
        } else {
          out << argument;
        }
      },
      leaf, "-", list, 4.5);
  EXPECT_EQ(out.str(), "1-234.5");
  EXPECT_EQ(count_tensors(leaf, 1, list, Tensor()), 3);
  EXPECT_EQ(count_requiring_grad(leaf, 1, list, Tensor()), 2);
  EXPECT_EQ(count_tensors(), 0);
}

}  // namespace
}  // namespace tenon::test
