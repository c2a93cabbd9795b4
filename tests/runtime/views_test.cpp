// Views share their elements, and writes act as if all inputs were read first.
#include <gtest/gtest.h>

#include <tenon/plugin/shapes.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST(Slice, TakesAnyStepAndClipsItsBounds) {
  const Tensor x = counting(Runtime(), {6});
  EXPECT_EQ(values(x[{.start = 1, .step = 2}]), (Numbers{1, 3, 5}));
  EXPECT_EQ(values(x[{.step = -4}]), (Numbers{5, 1}));
  EXPECT_EQ(values(x[{-2, -100, -2}]), (Numbers{4, 2, 0}));
  EXPECT_EQ(values(x[{4, 100}]), (Numbers{4, 5}));
  EXPECT_EQ(values(x[{4, 2}]), Numbers{});
  EXPECT_EQ(values(x[{INT64_MIN, INT64_MAX, INT64_MAX}]), Numbers{0});
  EXPECT_EQ(values(x[{INT64_MAX, INT64_MIN, INT64_MIN}]), Numbers{5});
  EXPECT_ERROR((x[{.step = 0}]), invalid_argument, "slice", "step");
  EXPECT_ERROR(slice(x, 1, {}), out_of_range, "axis 1", "rank 1");
}

TEST(Select, RefusesAnIndexOutOfRange) {
  const Tensor x = counting(Runtime(), {2, 3});
  EXPECT_EQ(values(select(x, -1, -1)), (Numbers{2, 5}));
  EXPECT_ERROR(x[2], out_of_range, "index 2", "size 2");
  EXPECT_ERROR(x[-3], out_of_range, "index -3");
  EXPECT_ERROR(x[0][0][0], out_of_range, "rank 0");
}

TEST(Reshape, CopiesOnlyWhereItMust) {
  const Tensor x = counting(Runtime(), {4, 6});
  const Tensor stepped = slice(x, 1, {.step = 2});
  const Tensor view = reshape(stepped, {2, -1, 1}, {.copy = false});
  EXPECT_EQ(view.shape(), Shape(2, 6, 1));
  EXPECT_EQ(view.data<const float>(), x.data<const float>());
  EXPECT_EQ(values(view), values(stepped));
  EXPECT_EQ(values(reshape(transposed(x), {-1})), values(transposed(x)));
  EXPECT_ERROR(reshape(transposed(x), {-1}, {.copy = false}), shape, "without a copy");
  EXPECT_NE(reshape(x, {24}, {.copy = true}).data<const float>(), x.data<const float>());
  EXPECT_ERROR(reshape(x, {5, -1}), shape, "(4, 6)", "24", "(5, -1)");
  EXPECT_ERROR(reshape(x, {-1, -1}), shape, "one -1");
  EXPECT_ERROR(reshape(x[{0, 0}], {0, -1}), shape, "(0, -1)");
}

TEST(Views, CheckTheirAxesAndShapes) {
  const Tensor x = counting(Runtime(), {2, 3});
  EXPECT_ERROR(permute_dims(x, {0}), shape, "permute_dims", "each axis");
  EXPECT_ERROR(permute_dims(x, {1, -1}), invalid_argument, "twice");
  EXPECT_ERROR(broadcast_to(x, {2, 4}), shape, "(2, 3)", "(2, 4)");
  EXPECT_ERROR(broadcast_to(x, {3}), shape, "(2, 3)", "(3,)");
  EXPECT_ERROR(broadcast_to(x, {-1, 2, 3}), shape, "negative");
  EXPECT_ERROR(imag(x), dtype, "imag", "float32", "complex64");
  EXPECT_ERROR(x + counting(x.runtime(), {2}), shape, "add", "(2, 3)", "(2,)");
  EXPECT_ERROR(x[Slice(0, 0)] + counting(x.runtime(), {0, 4}), shape, "(0, 3)", "(0, 4)");
}

TEST(Views, WriteThroughToComplexParts) {
  const Runtime runtime;
  const Tensor z = runtime.zeros({2}, DType::complex128);
  copy(imag(z), runtime.asarray({1, 2}));
  real(flip(z))[0] += 5;
  EXPECT_EQ(values(reinterpret(z, DType::float64)), (Numbers{0, 1, 5, 2}));
}

TEST(Reinterpret, KeepsTheBytes) {
  const Runtime runtime;
  EXPECT_EQ(reinterpret(runtime.ones({}), DType::uint32).item<std::uint32_t>(), 0x3F800000U);
  const Tensor bytes = counting(runtime, {2, 4}, DType::uint8);
  EXPECT_EQ(values(reinterpret(flip(bytes, 0), DType::uint16)),
            (Numbers{0x504, 0x706, 0x100, 0x302}));
  EXPECT_ERROR(reinterpret(transposed(bytes), DType::uint16), shape, "gaps");
  EXPECT_ERROR(reinterpret(bytes, DType::uint64), shape, "8-byte");
  EXPECT_ERROR(reinterpret(slice(bytes, 1, {1, 3}), DType::uint16), invalid_argument, "aligned");
}

TEST(StridedViews, StayInsideTheirStorage) {
  const Tensor x = counting(Runtime(), {6})[{.start = 2}];
  EXPECT_EQ(values(strided_view(x, {{3}, x.dtype()}, {-1})), (Numbers{2, 1, 0}));
  EXPECT_ERROR(strided_view(x, {{4}, x.dtype()}, {-1}), out_of_range, "leaves the storage");
  EXPECT_ERROR(strided_view(x, {{4}, x.dtype()}, {1}, 4), out_of_range, "leaves the storage");
  EXPECT_ERROR(strided_view(x, {{1}, x.dtype()}, {1}, INT64_MIN), out_of_range,
               "leaves the storage");
}

TEST(Storages, AreCopiedAsTensors) {
  const Runtime runtime;
  const Tensor target = runtime.zeros({2, 2}, DType::int8);
  copy(target[1].storage(), transposed(counting(runtime, {2, 2})).storage());
  EXPECT_EQ(values(target), (Numbers{0, 1, 2, 3}));
}

TEST(Overlap, ReadsAllInputsFirst) {
  const Runtime runtime;
  const Tensor square = counting(runtime, {2, 2});
  square += transposed(square);
  EXPECT_EQ(values(square), (Numbers{0, 3, 3, 6}));

  const Tensor row = counting(runtime, {5000});
  row -= row[1];
  EXPECT_EQ(row[-1].item<int>(), 4998);
  copy(row[{.start = 1}], row[{.stop = -1}]);
  EXPECT_EQ(row[-1].item<int>(), 4997);

  const Tensor table = counting(runtime, {2, 2});
  sum(table, 0, {.out = table[1]});
  EXPECT_EQ(values(table), (Numbers{0, 1, 2, 4}));

  const Tensor halves = counting(runtime, {4});
  call_into({halves[{2, 4}], halves[{0, 2}]}, "split", {halves}, {{"sizes", {2, 2}}});
  EXPECT_EQ(values(halves), (Numbers{2, 3, 0, 1}));
}

TEST(Overlap, IsSeenBetweenTwoWrapsOfTheSameMemory) {
  const Runtime runtime;
  float numbers[] = {0, 1, 2, 3};
  copy(runtime.wrap(numbers, {4}), flip(runtime.wrap(numbers, {4})));
  EXPECT_EQ(values(runtime.wrap(numbers, {4})), (Numbers{3, 2, 1, 0}));
}

TEST(Overlap, OfATargetWithItselfIsAnErrorThatLeavesItUntouched) {
  const Runtime runtime;
  const Tensor base = runtime.zeros({12});
  const auto view = [&](const Shape& shape, const Strides& strides) {
    return strided_view(base, {shape, base.dtype()}, strides);
  };
  EXPECT_ERROR(broadcast_to(base, {2, 12}) += 1, invalid_argument, "overlaps itself");
  EXPECT_ERROR(copy(view({3, 3}, {2, 1}), runtime.ones({})), invalid_argument, "overlaps itself");
  EXPECT_ERROR(view({3, 2}, {2, 4}) += 1, invalid_argument, "overlaps itself");
  EXPECT_EQ(sum(base).item<int>(), 0);
  view({3, 2}, {2, 3}) += 1;  // Interleaved, but no element twice.
  EXPECT_EQ(sum(base).item<int>(), 6);
}

TEST(Targets, MustHaveTheResultsShapeAndAtLeastItsKind) {
  const Runtime runtime;
  const Tensor x = counting(runtime, {3});
  const Tensor integers = runtime.zeros({3}, DType::int32);
  EXPECT_ERROR(exp(x, {.out = runtime.zeros({2, 3})}), shape, "(3,)", "(2, 3)");
  EXPECT_ERROR(integers += x, dtype, "float32", "int32");
  EXPECT_EQ(values(integers), (Numbers{0, 0, 0}));
  EXPECT_EQ(values(add(x, 0.5, {.out = runtime.zeros({3}, DType::complex128)})),
            (Numbers{0.5, 1.5, 2.5}));
  EXPECT_EQ(sum(integers + 1, {}, {.out = runtime.zeros({})}).item<float>(), 3);
}

TEST(Results, KeepTheOrderOfAxesOnWhichTheirInputsAgree) {
  const Runtime runtime;
  const Tensor x = transposed(counting(runtime, {2, 3}));
  EXPECT_EQ((x * x + 1).strides(), x.strides());
  EXPECT_TRUE((x + runtime.ones({3, 2})).is_contiguous());
  EXPECT_TRUE(contiguous(x).is_contiguous());
}

}  // namespace
}  // namespace tenon::test
