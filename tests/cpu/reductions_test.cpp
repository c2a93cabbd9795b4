// Reductions: layouts, dtypes, precision, and the same bits at any thread count.
#include <tenon/check_gradient.hpp>
#include <tenon/plugin/shapes.hpp>

#include "cpu/fixture.hpp"

namespace tenon::test {
namespace {

class Reductions : public OnEachTarget {
 protected:
  Axes some_axes(const Shape& sizes) {
    if (below(6) == 0) return {};
    Shape axes;
    for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      if (below(2) == 0) axes.push_back(axis - below(2) * std::ssize(sizes));
    }
    return axes;
  }
};

/// Folds each output's elements one by one.
template <class Combine>
std::vector<int> folded(const Tensor& x, const Axes& axes, int identity, Combine combine) {
  const auto reduced = normalize_axes(axes, x.ndim());
  Shape order;
  std::int64_t outputs = 1;
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (reduced[axis] == last) order.push_back(axis);
      if (!last && !reduced[axis]) outputs *= x.size(axis);
    }
  }
  const std::vector<int> elements = permute_dims(x, order).to_vector<int>();
  std::vector<int> results(outputs, identity);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    int& result = results[i / (elements.size() / outputs)];
    result = combine(result, elements[i]);
  }
  return results;
}

TEST_P(Reductions, SumTakesAnyAxesAndLayouts) {
  for (int trial = 0; trial < 300; ++trial) {
    const Shape sizes = shape(trial % 10 == 0 ? 150'000 : 6'000);
    const DType dtype = one_of({DType::uint8, DType::int64, DType::float32, DType::float32,
                                DType::float64, DType::complex64, DType::complex128});
    const Tensor x = below(4) == 0 ? broadcast_to(broadcastable(runtime, sizes, dtype), sizes)
                                   : tensor(runtime, sizes, dtype);
    const Axes axes = some_axes(sizes);
    SCOPED_TRACE(layout_of(x) + (axes.all() ? "all" : to_string(axes.list())));
    const bool keepdims = below(2) == 0;
    const Tensor total = sum(x, axes, {.keepdims = keepdims});
    ASSERT_TRUE(total.to_vector<int>() == folded(x, axes, 0, std::plus()));
    const Tensor out = tensor(runtime, total.shape(), total.dtype());
    sum(x, axes, {.keepdims = keepdims, .out = out});
    ASSERT_TRUE(out.to_vector<int>() == total.to_vector<int>()) << layout_of(out);
  }
}

TEST_P(Reductions, AllTakesAnyAxesLayoutsAndDtypes) {
  for (int trial = 0; trial < 100; ++trial) {
    const Tensor x = tensor(runtime, shape(3'000), all_dtypes[below(all_dtypes.size())]);
    const Axes axes = some_axes(x.shape());
    ASSERT_EQ(all(x, axes).to_vector<int>(), folded(x, axes, 1, std::logical_and()))
        << layout_of(x);
  }
}

TEST_P(Reductions, AllFindsASingleZero) {
  const Tensor bytes = runtime.full({100'001}, 2, DType::uint8);
  const Tensor x = reinterpret(bytes, DType::bool_);
  EXPECT_TRUE(all(x).item<bool>());
  for (const int index : {0, 777, 65'536, 100'000}) {
    copy(bytes[index], runtime.zeros({}));
    EXPECT_FALSE(all(x).item<bool>()) << index;
    copy(bytes[index], runtime.ones({}));
  }
  EXPECT_TRUE(all(of<std::complex<double>>({{0, 1}, {NAN, 0}, {1e-300, 0}})).item<bool>());
}

TEST_P(Reductions, EmptyInputsGiveTheIdentity) {
  const Tensor x = runtime.empty({3, 0, 2});
  EXPECT_TRUE(holds(sum(x), {0}));
  EXPECT_TRUE(holds(sum(x, 1), {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(sum(x, {0, 1}, {.dtype = DType::int8}), {0, 0}));
  EXPECT_TRUE(holds(all(x, {1, 2}), {1, 1, 1}));
  EXPECT_EQ(sum(x, 0).shape(), Shape(0, 2));
}

TEST_P(Reductions, SumsStartFromPositiveZeroAtAnyLength) {
  for (const int count : {1, 3, 32, 5000})
    EXPECT_TRUE(holds(sum(runtime.full({count}, -0.0)), {0}));
}

TEST_P(Reductions, ElementsAreCastBeforeTheyAreAdded) {
  EXPECT_TRUE(holds(sum(of({0.6, 0.6, 1.9}), {}, {.dtype = DType::int32}), {1}));
  EXPECT_TRUE(holds(sum(of({300.0, -200.0}), {}, {.dtype = DType::int8}), {-1}));
  EXPECT_TRUE(holds(sum(of({100, 100}), {}, {.dtype = DType::int8}), {-56}));
  EXPECT_TRUE(holds(sum(of({257.0, 257.0, 257.0}), {}, {.dtype = DType::bfloat16}), {768}));
  EXPECT_TRUE(holds(sum(reinterpret(of<std::uint8_t>({2, 0, 255}), DType::bool_)), {2}));
  EXPECT_EQ(sum(of({INT64_MAX, INT64_C(1)})).item<std::int64_t>(), INT64_MIN);
  EXPECT_TRUE(holds(sum(of<std::complex<float>>({{1, 2}, {3, -5}})), {{4, -3}}));
}

TEST_P(Reductions, LongSumsKeepTheirPrecisionAlongEveryAxis) {
  constexpr int count = 1 << 18;
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor tenth = runtime.full({}, 0.1, dtype);
    const double exact = tenth.item<double>() * count;
    const double tolerance = dtype == DType::float64 ? exact * 2e-15 : 0;
    for (const int width : {1, 3, 20}) {
      const Tensor by_columns = sum(clone(broadcast_to(tenth, {count, width})), 0);
      const Tensor by_rows = sum(clone(broadcast_to(tenth, {width, count})), 1);
      EXPECT_NEAR(by_columns[-1].item<double>(), exact, tolerance) << dtype << " " << width;
      EXPECT_NEAR(by_rows[-1].item<double>(), exact, tolerance) << dtype << " " << width;
    }
  }
}

TEST_P(Reductions, BitsDependOnNeitherThreadsNorTarget) {
  const Runtime serial = cpu_runtime(R"("threads": 1, "vector_target": "baseline")");
  std::vector<double> values(420'000);
  for (double& value : values) value = std::ldexp(below(1 << 30) - (1 << 29), below(60));
  for (const int columns : {3, 70, 6'000, 140'000}) {
    for (const Axes& axes : {Axes(), Axes(0), Axes(1)}) {
      const Shape sizes{std::ssize(values) / columns, columns};
      EXPECT_TRUE(sum(runtime.wrap(values.data(), sizes), axes).to_vector<double>() ==
                  sum(serial.wrap(values.data(), sizes), axes).to_vector<double>());
    }
  }
}

TEST_P(Reductions, ProductsWithZerosHaveSecondDerivatives) {
  const auto products = [](const std::vector<Tensor>& x) {
    return std::vector{prod(x[0], 1), cumulative_prod(x[0], 1, {.include_initial = true})};
  };
  const Tensor x = runtime.asarray({0.0, 2.0, 3.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0});
  EXPECT_NO_THROW(check_gradient(products, {reshape(x, {3, 3})}, {.order = 2}));
}

TEST_P(Reductions, TakeTheHighestRank) {
  std::vector<int> sizes(max_rank, 1);
  sizes.front() = sizes[9] = sizes.back() = 2;
  const Tensor x = tensor(runtime, sizes, DType::int32);
  EXPECT_EQ(sum(x, {0, 31}).to_vector<int>(), folded(x, {0, 31}, 0, std::plus()));
}

TENON_ON_EACH_TARGET(Reductions);

}  // namespace
}  // namespace tenon::test
