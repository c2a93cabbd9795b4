// Copies between layouts, at sizes that stay in the cache.
#include <limits>

#include "copy/random_copies.hpp"

namespace tenon::test {
namespace {

constexpr std::array one_of_each_size{DType::uint8, DType::float16, DType::float32, DType::int64,
                                      DType::complex128};

using Layouts = RandomCopies;
TENON_ON_EACH_TARGET(Layouts);

TEST_P(Layouts, ATransposeWithACastGivesTheseValues) {
  const Tensor source = reshape(of({1.5, 2.5, -3.5, 400.0, 5.0, 6.0}), {2, 3});
  const Tensor target = runtime.empty({3, 2}, DType::int8);
  copy(target, permute_dims(source, {1, 0}));
  EXPECT_EQ(target.to_vector<int>(), (std::vector{1, 127, 2, 5, -3, 6}));
}

TEST_P(Layouts, TransposesAreRightAroundEveryVectorWidth) {
  constexpr std::array<std::int64_t, 12> sides{2, 3, 4, 5, 8, 9, 15, 16, 17, 33, 64, 67};
  for (const DType dtype : one_of_each_size) {
    for (const std::int64_t rows : sides) {
      for (const std::int64_t columns : sides) {
        for (const std::int64_t gap : {0, 1}) {
          ASSERT_TRUE(copies_right(runtime, {rows, columns}, {dtype, {columns + gap, 1}},
                                   {dtype, {1, rows + gap}}));
        }
      }
    }
  }
}

TEST_P(Layouts, EveryPairOfDtypesTransposes) {
  const Shape shape{5, 43, 41};
  for (const DType to : all_dtypes) {
    for (const DType from : all_dtypes) {
      ASSERT_TRUE(copies_right(runtime, shape, {to, strides_for(shape)},
                               {from, strides_for(shape, {2, 0, 1})}));
    }
  }
}

TEST_P(Layouts, ImagesChangeBetweenPixelsAndPlanes) {
  for (const DType dtype : one_of_each_size) {
    for (const std::int64_t channels : {2, 3, 4, 5}) {
      const Shape shape{2, channels, 37, 61};
      const Side planes{DType::float32, strides_for(shape)};
      const Side pixels{dtype, strides_for(shape, {0, 2, 3, 1})};
      const Side turned{dtype, strides_for(shape, {0, 3, 2, 1})};
      ASSERT_TRUE(copies_right(runtime, shape, planes, pixels));
      ASSERT_TRUE(copies_right(runtime, shape, pixels, {dtype, planes.strides}));
      ASSERT_TRUE(copies_right(runtime, shape, turned, pixels));
    }
  }
}

TEST_P(Layouts, RowsAreFilledReversedAndSampled) {
  for (const DType from : one_of_each_size) {
    for (const DType to : {from, DType::float64}) {
      for (const std::int64_t step : {0, -1, 2, -2, 3, 100}) {
        for (const std::int64_t count : {5, 16, 9001}) {
          ASSERT_TRUE(copies_right(runtime, {count}, {to, {1}}, {from, {step}}));
          ASSERT_TRUE(copies_right(runtime, {count}, {to, {-3}}, {from, {step}}));
        }
      }
    }
  }
}

TEST_P(Layouts, ThereMayBe32Axes) {
  Shape shape;
  Shape order;
  for (int axis = 0; axis < 32; ++axis) {
    shape.push_back(1 + axis % 2);
    order.push_back(axis);
  }
  std::ranges::shuffle(order, generator);
  EXPECT_TRUE(copies_right(runtime, shape, {DType::float32, strides_for(shape)},
                           {DType::int16, strides_for(shape, order)}));
}

TEST_P(Layouts, AnAxisOfOneElementMayHaveAnyStride) {
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max() / 16;
  EXPECT_TRUE(copies_right(runtime, {1, 9, 1}, {DType::float64, {huge, 2, -huge}},
                           {DType::int32, {-huge, 1, huge}}));
}

TEST_P(Layouts, RandomOnesAreRight) {
  for (int trial = 0; trial < 600; ++trial) {
    ASSERT_TRUE(any_copy_is_right(below(one_of({100, 10'000, 100'000, 600'000}))));
  }
}

}  // namespace
}  // namespace tenon::test
