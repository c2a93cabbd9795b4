// Copies that are large enough for threads and streaming stores.
#include <cstring>

#include "copy/random_copies.hpp"

namespace tenon::test {
namespace {

/// A little more than copies stream from.
constexpr std::int64_t large = 33 << 20;

using LargeCopies = RandomCopies;
TENON_ON_EACH_TARGET(LargeCopies);

TEST_P(LargeCopies, RowsAreRightAtAnyAlignment) {
  constexpr std::int64_t count = large / 9;
  EXPECT_TRUE(copies_right(runtime, {count}, {DType::uint8, {1}, 13}, {DType::int64, {1}}));
  EXPECT_TRUE(copies_right(runtime, {count}, {DType::int64, {1}, 3}, {DType::int8, {-1}}));
  EXPECT_TRUE(copies_right(runtime, {count}, {DType::int64, {1}}, {DType::int64, {0}}));
  EXPECT_TRUE(copies_right(runtime, {count / 999, 999}, {DType::int16, {1002, 1}, 1},
                           {DType::int64, {1000, 1}}));
}

TEST_P(LargeCopies, CastsAreRightAtAnyAlignment) {
  const std::pair<DType, DType> pairs[] = {{DType::bfloat16, DType::float64},
                                           {DType::int8, DType::float64},
                                           {DType::float64, DType::float16},
                                           {DType::complex128, DType::float32},
                                           {DType::complex64, DType::float64}};
  for (const auto& [to, from] : pairs) {
    const std::int64_t count = large / static_cast<int>(size_of(to) + size_of(from)) / 3;
    EXPECT_TRUE(copies_right(runtime, {3, count}, {to, {count + 5, 1}, 3}, {from, {count, 1}}));
  }
}

TEST_P(LargeCopies, AComplexTargetNeedsOnlyTheAlignmentOfItsParts) {
  constexpr std::int64_t count = large / 12;
  std::vector<float> parts(2 * count + 2, 5);
  const Tensor source = runtime.full({count}, 3.0, DType::float32);
  copy(runtime.wrap(&parts[1], DType::complex64, {count}), source);
  EXPECT_EQ(parts.front(), 5);
  EXPECT_EQ(parts.back(), 5);
  EXPECT_EQ(parts[2 * count - 1], 3);
  EXPECT_EQ(std::ranges::count(parts, 3), count);
  EXPECT_EQ(std::ranges::count(parts, 0), count);
}

TEST_P(LargeCopies, PermutationsAreRightAtAnyAlignment) {
  struct Case {
    Shape shape;
    Shape source_order;
  };
  const Case cases[] = {
      {{1024, 2304}, {1, 0}},                 // Whole cache lines.
      {{1531, 1451}, {1, 0}},                 // Each row has its own alignment.
      {{3, 750'001}, {1, 0}},                 // Pixels to planes.
      {{750'001, 3}, {1, 0}},                 // Planes to pixels.
      {{83, 91, 15, 20}, {1, 0, 3, 2}},       // Small matrices, each one run of the target.
      {{300, 41, 9, 21}, {3, 0, 1, 2}},       // Several axes make the rows.
      {{613, 7, 27, 19}, {0, 3, 2, 1}},       // A row continues one several rows before it.
      {{173, 181, 71}, {1, 0, 2}},            // Short runs that both sides share.
      {{27, 17, 15, 9, 37}, {4, 3, 2, 1, 0}}  // Several axes make the columns.
  };
  for (const auto& [shape, order] : cases) {
    EXPECT_TRUE(copies_right(runtime, shape, {DType::int32, strides_for(shape), shape[0] % 16},
                             {DType::int64, strides_for(shape, order)}));
  }
}

TEST_P(LargeCopies, RandomOnesAreRight) {
  for (int trial = 0; trial < 12; ++trial) ASSERT_TRUE(any_copy_is_right(large));
}

TEST(HugeCopies, ReachPastTwoToThe31Elements) {
  constexpr std::int64_t rows = 32771;
  constexpr std::int64_t columns = 65537;
  static_assert(rows * columns > std::int64_t{1} << 31);
  const Runtime runtime;
  const Tensor huge = runtime.empty({rows, columns}, DType::uint8);
  const auto* const elements = static_cast<const std::byte*>(huge.raw()->data);
  const auto all_rows_are = [&](const std::vector<std::byte>& row) {
    std::int64_t i = 0;
    while (i < rows && std::memcmp(elements + (i * columns), row.data(), columns) == 0) ++i;
    return i == rows;
  };

  copy(huge, runtime.full({}, 7.5));
  EXPECT_TRUE(all_rows_are(std::vector(columns, std::byte{7})));

  const std::vector<std::byte> row = random_bytes(columns);
  copy(huge, runtime.wrap(row.data(), DType::uint8, {columns}));
  EXPECT_TRUE(all_rows_are(row));

  // One stride of more than 2^31 bytes, in the target and then backwards in the source.
  const Tensor ends = slice(huge, 0, {.step = rows - 1});
  copy(ends, reshape(runtime.asarray({1, 2}), {2, 1}));
  EXPECT_EQ(elements[(rows * columns) - 1], std::byte{2});
  const Tensor turned = runtime.empty({columns, 2}, DType::int32);
  copy(turned, permute_dims(slice(ends, 0, {.step = -1}), {1, 0}));
  std::vector<int> expected;
  for (std::int64_t i = 0; i < columns; ++i) expected.insert(expected.end(), {2, 1});
  EXPECT_EQ(turned.to_vector<int>(), expected);
}

}  // namespace
}  // namespace tenon::test
