// Making tensors, lending them memory, reaching their elements and printing them.
#include <gtest/gtest.h>

#include <sstream>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST(Creation, FillsInTheDefaultDTypeOfTheKind) {
  const Runtime runtime;
  EXPECT_EQ(values(runtime.zeros({2})), (Numbers{0, 0}));
  EXPECT_EQ(runtime.ones(std::vector<std::int64_t>{2, 3}).shape(), Shape(2, 3));
  EXPECT_EQ(runtime.ones({}).dtype(), DType::float32);
  EXPECT_EQ(runtime.full({1}, 7).dtype(), DType::int64);
  EXPECT_EQ(runtime.full({1}, true).dtype(), DType::bool_);
  EXPECT_EQ(runtime.asarray({1.5, 2.5}).dtype(), DType::float64);
  EXPECT_EQ(values(runtime.asarray(std::vector{1.5, 2.5}, DType::int8)), (Numbers{1, 2}));
  EXPECT_EQ(runtime.asarray({0, 2}).to_vector<bool>(), (std::vector{false, true}));
}

TEST(Creation, ChecksItsArithmetic) {
  const Runtime runtime;
  EXPECT_ERROR(runtime.empty({2, -1}), shape, "(2, -1)", "negative");
  EXPECT_ERROR(runtime.empty({1L << 32, 1L << 32}), shape, "too large");
  EXPECT_ERROR(runtime.empty({1L << 61}), shape, "too large");
  EXPECT_ERROR(runtime.empty({0, 1L << 40, 1L << 40}), shape, "too large");
  EXPECT_EQ(runtime.ones(std::vector<int>(32, 1)).ndim(), 32);
  EXPECT_ERROR(runtime.ones(std::vector<int>(33, 1)), shape, "32 axes");
  EXPECT_ERROR(runtime.empty({1}, DType{99}), dtype, "99");
}

TEST(Wrap, SharesTheHostsMemoryInAnyLayout) {
  const Runtime runtime;
  float numbers[] = {0, 1, 2, 3, 4, 5};
  const Tensor x = runtime.wrap(numbers + 4, {2, 3}, {.strides = {1, -2}});
  EXPECT_EQ(values(x), (Numbers{4, 2, 0, 5, 3, 1}));
  x += 10;
  EXPECT_EQ(numbers[0], 10);
  EXPECT_EQ(values(x.storage()), (Numbers{10, 11, 12, 13, 14, 15}));
}

TEST(Wrap, ChecksTheLengthOfAContainer) {
  const Runtime runtime;
  std::vector<float> numbers(6);
  runtime.wrap(numbers, {2, 3}) += 1;
  EXPECT_EQ(numbers.back(), 1);
  EXPECT_TRUE(runtime.wrap(std::as_const(numbers), {5}).is_read_only());
  EXPECT_ERROR(runtime.wrap(numbers, {7}), out_of_range, "(7,)", "6 elements");
  EXPECT_ERROR(runtime.wrap(numbers, {2}, {.strides = Strides{-1}}), out_of_range, "(-1,)");
}

TEST(Wrap, RunsTheDeleterAfterTheLastView) {
  const Runtime runtime;
  float numbers[4] = {};
  int deleted = 0;
  Tensor view = runtime.wrap(numbers, {2, 2}, {.deleter = [&] { ++deleted; }})[1];
  EXPECT_EQ(deleted, 0);
  view = {};
  EXPECT_EQ(deleted, 1);
  EXPECT_ERROR(runtime.wrap(numbers, {-1}, {.deleter = [&] { ++deleted; }}), shape, "negative");
  EXPECT_EQ(deleted, 1);
}

TEST(Wrap, RefusesWhatItCouldNotUse) {
  const Runtime runtime;
  alignas(8) char bytes[16] = {};
  EXPECT_ERROR(runtime.wrap(bytes + 1, DType::float32, {2}), invalid_argument, "aligned");
  EXPECT_ERROR(runtime.wrap(static_cast<float*>(nullptr), {2}), invalid_argument, "null");
  EXPECT_ERROR(runtime.wrap(bytes, {2, 2}, {.strides = Strides{1}}), shape, "strides");
  EXPECT_ERROR(runtime.wrap(bytes, {3}, {.strides = Strides{INT64_MAX}}), shape, "2^63");
  EXPECT_EQ(runtime.wrap(static_cast<float*>(nullptr), {0, 3}).size(), 0);
}

TEST(Wrap, MakesConstMemoryReadOnly) {
  const Runtime runtime;
  const float numbers[] = {1, 2};
  const Tensor x = flip(runtime.wrap(numbers, {2}));
  EXPECT_ERROR(x += 1, invalid_argument, "read-only");
  EXPECT_ERROR(copy(x, runtime.zeros({2})), invalid_argument, "read-only");
  EXPECT_ERROR((x.accessor<float, 1>()), invalid_argument, "read-only");
  EXPECT_EQ((x.accessor<const float, 1>()(0)), 2);
}

TEST(Accessors, FollowStrides) {
  const Runtime runtime;
  const Tensor x = counting(runtime, {2, 3, 4});
  const auto elements = flip(permute_dims(x, {2, 0, 1}), 0).accessor<float, 3>();
  EXPECT_EQ(elements(0, 1, 2), 23);
  EXPECT_EQ(elements[3][1][0], 12);
  EXPECT_EQ(elements.size(0), 4);
  elements.at(3, 0, 0) = -1;
  EXPECT_EQ(x[0][0][0].item<int>(), -1);
}

TEST(Accessors, CheckTypeRankAndIndices) {
  const Runtime runtime;
  const Tensor x = counting(runtime, {2, 3});
  EXPECT_ERROR((x.accessor<double, 2>()), dtype, "float32", "float64");
  EXPECT_ERROR((x.accessor<float, 1>()), shape, "(2, 3)");
  EXPECT_ERROR((x.accessor<float, 2>().at(0, 3)), out_of_range, "index 3", "axis 1");
  EXPECT_ERROR((x.accessor<float, 2>().at(-1, 0)), out_of_range, "index -1");
  EXPECT_ERROR(x.item<float>(), shape, "(2, 3)");
}

TEST(Accessors, ReadAScalarWithNoIndexOrOne) {
  const Tensor x = Runtime().full({}, 2.5);
  EXPECT_EQ((x.accessor<const float, 0>()()), 2.5);
  EXPECT_EQ((x.accessor<const float, 1>().at(0)), 2.5);
  EXPECT_EQ((x.accessor<const float, 1>().size(0)), 1);
}

TEST(Tensors, AreAnErrorToUseUndefinedOrWithAnotherRuntime) {
  const Tensor x = Runtime().ones({2});
  const Tensor other = Runtime().ones({2});
  EXPECT_ERROR(Tensor().shape(), invalid_argument, "not defined");
  EXPECT_ERROR(x + Tensor(), invalid_argument, "add", "x2", "not defined");
  EXPECT_ERROR(exp(Tensor()), invalid_argument, "exp", "defined");
  EXPECT_ERROR(x + other, invalid_argument, "different runtimes");
  EXPECT_ERROR(x + other[0], invalid_argument, "different runtimes");
  EXPECT_ERROR(copy(x, other), invalid_argument, "different runtimes");
}

static_assert(!std::is_assignable_v<Tensor, Tensor> && std::is_assignable_v<Tensor&, Tensor>);

TEST(Tensors, TakeTheSpellingsThatHostsExpect) {
  const Runtime runtime;
  std::uint8_t bytes[] = {0, 2};
  const Tensor flags =
      runtime.wrap(bytes, DType::bool_, {2}, {.deleter = [owned = std::make_unique<int>()] {}});
  EXPECT_EQ(static_cast<int>(flags[1].item<bool>()), 1);
  const Tensor x = runtime.asarray(bytes);
  copy(x[0], 7);
  EXPECT_EQ(values(x), (Numbers{7, 2}));
  const Attributes attributes{{"axis", Axes(-1)}, {"dtype", std::optional<DType>()}};
  EXPECT_EQ(call("sum", {x}, attributes)[0].item<int>(), 9);
  EXPECT_EQ(call("sum", {x}, {{"axis", std::vector{0}}})[0].item<int>(), 9);
  EXPECT_EQ(Shape(5, 7, 9)[-1], 9);
  EXPECT_ERROR(x.shape()[1], out_of_range, "axis 1", "rank 1");
}

TEST(Printing, AlignsColumns) {
  const Runtime runtime;
  EXPECT_EQ(to_string(counting(runtime, {2, 1, 3}, DType::int16) * 5),
            "tensor([[[ 0,  5, 10]],\n\n        [[15, 20, 25]]], dtype=int16)");
  EXPECT_EQ(to_string(runtime.asarray({0.1F, NAN, -INFINITY})),
            "tensor([ 0.1,  nan, -inf], dtype=float32)");
  EXPECT_EQ(to_string(runtime.full({}, std::complex(1.0, -2.5))),
            "tensor(1-2.5j, dtype=complex64)");
  EXPECT_EQ(to_string(runtime.asarray({true, false})), "tensor([ true, false], dtype=bool)");
  EXPECT_EQ(to_string(runtime.empty({0, 3})), "tensor([], shape=(0, 3), dtype=float32)");
  EXPECT_EQ(to_string(variable(runtime, {1})), "tensor([1], dtype=float64, requires_grad=true)");
  std::ostringstream out;
  out << Shape(5) << Shape() << Shape(2, 3) << DType::bfloat16 << Device("cuda:1");
  EXPECT_EQ(out.str(), "(5,)()(2, 3)bfloat16cuda:1");
}

TEST(Printing, SummarisesALargeTensor) {
  const Runtime runtime;
  EXPECT_EQ(to_string(counting(runtime, {2000})),
            "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=float32)");
  const Tensor huge = broadcast_to(runtime.ones({}), std::vector<int>(32, 3));
  EXPECT_NE(to_string(huge).find("..."), std::string::npos);
}

}  // namespace
}  // namespace tenon::test
