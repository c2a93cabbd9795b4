// The C++ functions of the ops: each argument, option and operator reaches its op. The ops' results
// are tested against NumPy in tests/python.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

class ArrayApi : public testing::Test {
 protected:
  [[nodiscard]] Tensor of(std::initializer_list<int> numbers) const {
    return runtime.asarray(numbers);
  }

  const Runtime runtime;
  const Tensor x = counting(runtime, {2, 3}, DType::float64);
};

#define EXPECT_VALUES(tensor, ...) EXPECT_EQ(values(tensor), (Numbers{__VA_ARGS__}))

TEST_F(ArrayApi, OperatorsTakeTensorsAndNumbersOnEitherSide) {
  const Tensor a = of({-7, 6});
  EXPECT_VALUES(+a, -7, 6);
  EXPECT_VALUES(~a, 6, -7);
  EXPECT_VALUES(a % 4, 1, 2);
  EXPECT_VALUES(20 % a, -1, 2);
  EXPECT_VALUES(a & 3, 1, 2);
  EXPECT_VALUES(a | 3, -5, 7);
  EXPECT_VALUES(3 ^ a, -6, 5);
  EXPECT_VALUES(a << 1, -14, 12);
  EXPECT_VALUES(a >> 1, -4, 3);
  EXPECT_VALUES(a == 6, 0, 1);
  EXPECT_VALUES(6 != a, 1, 0);
  EXPECT_VALUES(a < 6, 1, 0);
  EXPECT_VALUES(a <= 6, 1, 1);
  EXPECT_VALUES(6 > a, 1, 0);
  EXPECT_VALUES(a >= a, 1, 1);
}

TEST_F(ArrayApi, CompoundAssignmentsWriteThroughViews) {
  const Tensor a = of({9, 9, 9, 9, 9, 9});
  a[0] %= 4;
  a[1] &= 12;
  a[2] |= 3;
  a[3] ^= 3;
  a[4] <<= 2;
  a[5] >>= 2;
  EXPECT_VALUES(a, 1, 8, 11, 10, 36, 2);
  EXPECT_ERROR(a /= 2, dtype, "divide", "int32");
}

TEST_F(ArrayApi, GenericCodeFindsTheFunctionsOfItsArgument) {
  const auto length = [](const auto& a, const auto& b) {
    using std::abs;
    using std::pow;
    using std::sqrt;
    return sqrt(pow(a, 2) + abs(b * b));
  };
  EXPECT_EQ(length(3.0, 4.0), 5);
  EXPECT_VALUES(length(x[1][0], x[1][1]), 5);
}

TEST_F(ArrayApi, ChoosesAndClips) {
  EXPECT_VALUES(where(x > 2, x, -1), -1, -1, -1, 3, 4, 5);
  EXPECT_VALUES(clip(x, 1, 4), 1, 1, 2, 3, 4, 4);
  EXPECT_VALUES(clip(x, {}, 2), 0, 1, 2, 2, 2, 2);
  EXPECT_VALUES(clip(x, 4), 4, 4, 4, 4, 4, 5);
}

TEST_F(ArrayApi, Creates) {
  EXPECT_VALUES(runtime.arange(3), 0, 1, 2);
  EXPECT_VALUES(runtime.arange(1, 2, 0.5), 1, 1.5);
  EXPECT_EQ(runtime.arange(3, DType::int8).dtype(), DType::int8);
  EXPECT_VALUES(runtime.linspace(0, 1, 2, {.endpoint = false}), 0, 0.5);
  EXPECT_VALUES(runtime.eye(2, {.n_cols = 3, .k = 1}), 0, 1, 0, 0, 0, 1);
  EXPECT_EQ(empty_like(x, DType::uint8).dtype(), DType::uint8);
  EXPECT_VALUES(zeros_like(x[0]) + ones_like(x[0]) + full_like(x[0], 2), 3, 3, 3);
  EXPECT_VALUES(tril(x, -1), 0, 0, 0, 3, 0, 0);
  EXPECT_VALUES(triu(x), 0, 1, 2, 0, 4, 5);
  EXPECT_EQ(meshgrid({x[0], of({1, 2})})[0].shape(), (Shape{2, 3}));
  EXPECT_EQ(meshgrid({x[0], of({1, 2})}, {.indexing = "ij"})[0].shape(), (Shape{3, 2}));
  EXPECT_EQ(asarray(x, {.dtype = DType::int16}).dtype(), DType::int16);
}

TEST_F(ArrayApi, Rearranges) {
  EXPECT_EQ(matrix_transpose(x).shape(), (Shape{3, 2}));
  EXPECT_EQ(moveaxis(expand_dims(x), 0, -1).shape(), (Shape{2, 3, 1}));
  EXPECT_EQ(squeeze(expand_dims(x, {0, -1}), 0).shape(), (Shape{2, 3, 1}));
  EXPECT_EQ(broadcast_arrays({x[0], x})[0].shape(), x.shape());
  EXPECT_EQ(broadcast_shapes(std::vector<Shape>{{2, 1}, {3}, {4, 1, 1}}), (Shape{4, 2, 3}));
  EXPECT_EQ(concat({x, x[0]}, std::nullopt).shape(), Shape{9});
  EXPECT_VALUES(stack(unstack(x), 1), 0, 3, 1, 4, 2, 5);
  EXPECT_VALUES(roll(x, 1), 5, 0, 1, 2, 3, 4);
  EXPECT_VALUES(roll(x, 1, 1), 2, 0, 1, 5, 3, 4);
  EXPECT_VALUES(repeat(x[0], 2), 0, 0, 1, 1, 2, 2);
  EXPECT_VALUES(repeat(x, of({0, 1}), 0), 3, 4, 5);
  EXPECT_VALUES(tile(x[0], 2), 0, 1, 2, 0, 1, 2);
  EXPECT_VALUES(pad(x[0], {{1, 2}}, {.constant_values = 9}), 9, 0, 1, 2, 9, 9);
  EXPECT_VALUES(pad(x, {{0, 0}, {1, 0}}, {.mode = "wrap"}), 2, 0, 1, 2, 5, 3, 4, 5);
}

TEST_F(ArrayApi, Indexes) {
  EXPECT_VALUES(x[x > 3], 4, 5);
  EXPECT_VALUES(x[of({-1})], 3, 4, 5);
  EXPECT_VALUES(take(x, of({2, 0}), 1), 2, 0, 5, 3);
  const Tensor places = reshape(of({2, 0}), {2, 1});
  EXPECT_VALUES(take_along_axis(x, places), 2, 3);
  EXPECT_VALUES(scatter(x, places, 9), 0, 1, 9, 9, 4, 5);
  EXPECT_VALUES(slice_update(x, 1, 0, {.start = 1}, {.add = true}), 0, 1, 2, 4, 5, 6);
  EXPECT_VALUES(nonzero(x > 3)[1], 1, 2);
  scatter(x, places, 10, 1, {.add = true, .out = x});
  EXPECT_VALUES(x, 0, 1, 12, 13, 4, 5);
}

TEST_F(ArrayApi, ReducesAndScans) {
  EXPECT_VALUES(prod(x, 1), 0, 60);
  EXPECT_VALUES(max(x, 0) - min(x), 3, 4, 5);
  EXPECT_VALUES(argmax(x) + argmin(-x, 1), 7, 7);
  EXPECT_EQ(any(x, 1, {.keepdims = true}).shape(), (Shape{2, 1}));
  EXPECT_VALUES(count_nonzero(x, 1), 2, 3);
  EXPECT_VALUES(mean(x), 2.5);
  EXPECT_VALUES(var(x, 1, {.correction = 1}), 1, 1);
  EXPECT_VALUES(tenon::std(x, 0), 1.5, 1.5, 1.5);
  EXPECT_DOUBLE_EQ(logsumexp(zeros_like(x)).item<double>(), std::log(6));
  EXPECT_VALUES(cumulative_sum(x[1], 0, {.include_initial = true}), 0, 3, 7, 12);
  EXPECT_VALUES(cumulative_prod(x[1]), 3, 12, 60);
  EXPECT_VALUES(diff(x[0], 0, {.n = 2, .prepend = of({5}), .append = of({9})}), 6, 0, 6);
}

TEST_F(ArrayApi, SortsAndFindsDistinctValues) {
  const Tensor a = of({5, 1, 5, 3});
  EXPECT_VALUES(sort(a), 1, 3, 5, 5);
  EXPECT_VALUES(argsort(a, 0, {.descending = true}), 0, 2, 3, 1);
  const auto [least, places] = top_k(a, 2, 0, {.mode = "smallest"});
  EXPECT_VALUES(least, 1, 3);
  EXPECT_VALUES(places, 1, 3);
  EXPECT_VALUES(searchsorted(a, 3, {.side = "right", .sorter = argsort(a)}), 2);
  EXPECT_VALUES(unique_values(a), 1, 3, 5);
  EXPECT_VALUES(unique_counts(a).counts, 1, 1, 2);
  EXPECT_VALUES(unique_inverse(a).inverse_indices, 2, 0, 2, 1);
  const UniqueAllResult all = unique_all(a);
  EXPECT_VALUES(concat({all.indices, all.inverse_indices, all.counts}), 1, 3, 0, 2, 0, 2, 1, 1, 1,
                2);
  EXPECT_VALUES(isin(a, 5, {.invert = true}), 0, 1, 0, 1);
}

TEST_F(ArrayApi, Multiplies) {
  const Tensor gram = matmul(x, matrix_transpose(x));
  EXPECT_VALUES(gram, 5, 14, 14, 50);
  EXPECT_VALUES(diagonal(gram, 1), 14);
  EXPECT_VALUES(matmul(x, x[0], {.addend = of({1, 2})}), 6, 16);
  matmul(x, matrix_transpose(x), {.alpha = 3, .beta = -1, .out = gram});
  EXPECT_VALUES(gram, 10, 28, 28, 100);
  const Tensor z = x[0] * std::complex<double>(0, 1);
  EXPECT_VALUES(matmul(z, z, {.conjugate_x1 = true}) + matmul(z, z, {.conjugate_x2 = true}), 10);
  EXPECT_VALUES(tensordot(x, x), 55);
  EXPECT_VALUES(tensordot(x, x, 1, 1), 5, 14, 14, 50);
  EXPECT_VALUES(vecdot(x, x, -2), 9, 17, 29);
  EXPECT_VALUES(einsum("ij,kj->ik", {x, x}), 5, 14, 14, 50);
}

TEST_F(ArrayApi, DrawsFromASeedOrFromTheRuntimesSequence) {
  const RandomOptions seeded{.seed = UINT64_MAX, .dtype = DType::float64};
  set_random_state(runtime, {.seed = UINT64_MAX});
  const Tensor first = uniform(runtime, {9}, 5, 6, {.dtype = DType::float64});
  EXPECT_EQ(values(first), values(uniform(runtime, {9}, 5, 6, seeded)));
  EXPECT_VALUES(all((first >= 5) & (first < 6)), 1);
  EXPECT_VALUES(normal(runtime, {2}, 7, 0, seeded), 7, 7);
  EXPECT_VALUES(integers(runtime, {2}, 4, 5), 4, 4);
  EXPECT_VALUES(sort(permutation(runtime, 3)), 0, 1, 2);
  EXPECT_EQ(random_state(runtime).draws, 3U);
}

TEST_F(ArrayApi, DescribesDtypes) {
  static_assert(finfo(DType::complex64).max == FLT_MAX && finfo(DType::float32).eps == FLT_EPSILON);
  static_assert(finfo(DType::float64).min == -DBL_MAX &&
                finfo(DType::float64).smallest_normal == DBL_MIN);
  static_assert(finfo(DType::float16).max == 65504 && finfo(DType::bfloat16).bits == 16);
  static_assert(iinfo(DType::int8).min == -128 && iinfo(DType::int64).max == INT64_MAX);
  static_assert(iinfo(DType::uint64).max == UINT64_MAX && iinfo(DType::uint16).min == 0);
  static_assert(isdtype(DType::uint8, dtypes::integer) && !isdtype(DType::bool_, dtypes::numeric));
  EXPECT_ERROR(finfo(DType::int8), dtype, "finfo", "int8");
  EXPECT_ERROR(iinfo(DType::bool_), dtype, "iinfo", "bool");

  EXPECT_EQ(result_type(DType::int8, DType::uint8, 1), DType::int16);
  EXPECT_EQ(result_type(x, std::complex(0.0F, 1.0F)), DType::complex128);
  EXPECT_EQ(result_type(DType::uint64, DType::int8, DType::float16), DType::float16);
  const Runtime precise = Runtime::from_json(R"({"dtypes": {"floating": "float64"}})");
  EXPECT_EQ(result_type(precise.arange(1), 0.5), DType::float64);
  EXPECT_ERROR(result_type(1, 2.0), invalid_argument, "result_type", "a dtype or a tensor");

  EXPECT_TRUE(can_cast(DType::uint8, DType::int16));
  EXPECT_TRUE(can_cast(DType::uint64, DType::float64));
  EXPECT_FALSE(can_cast(DType::int16, DType::uint16));
  EXPECT_FALSE(can_cast(DType::int8, DType::uint64));
  EXPECT_FALSE(can_cast(DType::float64, DType::complex64));
}

TEST(DTypesInC, HaveTheSameLimitsAndKinds) {
  const TenonFloatingInfo parts = detail::result_of<tenon_finfo>(TENON_COMPLEX64);
  EXPECT_TRUE(parts.dtype == TENON_FLOAT32 && parts.eps == FLT_EPSILON && parts.min == -FLT_MAX);
  const TenonIntegerInfo bytes = detail::result_of<tenon_iinfo>(TENON_INT8);
  EXPECT_TRUE(bytes.bits == 8 && bytes.min == -128 && bytes.max == 127);
  EXPECT_EQ(detail::result_of<tenon_dtype_kind>("integral"), dtypes::integer.bits());
  EXPECT_EQ(tenon_can_cast(TENON_INT8, 99), 0);
  EXPECT_ERROR(detail::result_of<tenon_iinfo>(TENON_BOOL), dtype, "bool");
  EXPECT_ERROR(detail::result_of<tenon_dtype_kind>("float"), invalid_argument, "real floating");
}

}  // namespace
}  // namespace tenon::test
