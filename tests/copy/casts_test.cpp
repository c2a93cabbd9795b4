// What a copy does to each element, for every pair of dtypes.
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <tenon/cast.hpp>
#include <vector>

#include "copy/reference.hpp"
#include "cpu/fixture.hpp"

namespace tenon::test {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

template <class T>
using List = std::vector<T>;
using Bits16 = List<std::uint16_t>;

class Casts : public OnEachTarget {
 protected:
  /// Casts `values`, read as `from`, and reads the result as To. They are repeated, so that each
  /// passes through vector code too, and every repeat must agree with a cast of the value alone.
  template <class To, class From>
  List<To> cast_list(const List<From>& values, DType to = dtype_of<To>,
                     DType from = dtype_of<From>) {
    constexpr std::size_t repeats = 131;
    List<To> results;
    for (const From& value : values) {
      const List<From> source(repeats, value);
      List<To> target(repeats);
      To alone{};
      copy(runtime.wrap(target.data(), to, {repeats}),
           runtime.wrap(source.data(), from, {repeats}));
      copy(runtime.wrap(&alone, to, {}), runtime.wrap(&value, from, {}));
      EXPECT_EQ(target, List<To>(repeats, alone));
      results.push_back(alone);
    }
    return results;
  }

  template <class From>
  Bits16 to_bfloat16(const List<From>& values) {
    return cast_list<std::uint16_t>(values, DType::bfloat16);
  }
  template <class From>
  Bits16 to_float16(const List<From>& values) {
    return cast_list<std::uint16_t>(values, DType::float16);
  }
  template <class From>
  List<std::uint8_t> to_bool(const List<From>& values) {
    return cast_list<std::uint8_t>(values, DType::bool_);
  }

  template <class T>
  void expect_all_targets(DType from, const List<T>& elements) {
    for (const DType to : all_dtypes) {
      EXPECT_TRUE(casts_right(runtime, to, from, std::as_bytes(std::span(elements))));
    }
  }
};
TENON_ON_EACH_TARGET(Casts);

TEST_P(Casts, FloatToIntegerTruncatesAndSaturates) {
  EXPECT_EQ(cast_list<std::int32_t>(List<double>{inf, -inf, nan, -1.9, 2147483647.5}),
            (List<std::int32_t>{2147483647, -2147483648, 0, -1, 2147483647}));
  EXPECT_EQ(cast_list<std::uint8_t>(List<float>{-1, 0.99F, 254.9F, 256, NAN}),
            (List<std::uint8_t>{0, 0, 254, 255, 0}));
  EXPECT_EQ(cast_list<std::uint32_t>(List<float>{0x1p31F, 0x1.fffffep31F, 0x1p32F, -5}),
            (List<std::uint32_t>{0x80000000, 0xFFFFFF00, 0xFFFFFFFF, 0}));
  EXPECT_EQ(cast_list<std::int64_t>(List<double>{0x1p63, -0x1p63, -1e300, -4294967296.5, nan}),
            (List<std::int64_t>{INT64_MAX, INT64_MIN, INT64_MIN, -4294967296, 0}));
  EXPECT_EQ(cast_list<std::uint64_t>(List<double>{0x1p63, 0x1p64, -inf}),
            (List<std::uint64_t>{0x8000000000000000, UINT64_MAX, 0}));
}

TEST_P(Casts, IntegersWrap) {
  EXPECT_EQ(cast_list<std::int8_t>(List<std::int64_t>{200, -129, 256}),
            (List<std::int8_t>{-56, 127, 0}));
  EXPECT_EQ(cast_list<std::uint64_t>(List<std::int8_t>{-1}), List<std::uint64_t>{UINT64_MAX});
  EXPECT_EQ(cast_list<std::int32_t>(List<std::uint16_t>{65535}), List<std::int32_t>{65535});
}

TEST_P(Casts, ComplexToRealKeepsTheRealPart) {
  const List<std::complex<double>> values{{1.5, 7}, {-300, nan}};
  EXPECT_EQ(cast_list<float>(values), (List<float>{1.5, -300}));
  EXPECT_EQ(cast_list<std::int8_t>(values), (List<std::int8_t>{1, -128}));
  EXPECT_EQ(cast_list<std::complex<float>>(List<std::int16_t>{-3}),
            (List<std::complex<float>>{{-3, 0}}));
}

TEST_P(Casts, ToBoolIsNotZero) {
  using Bytes = List<std::uint8_t>;
  EXPECT_EQ(to_bool(List<double>{0, -0.0, 5e-324, nan, 0.25}), (Bytes{0, 0, 1, 1, 1}));
  EXPECT_EQ(to_bool(List<std::int64_t>{0, 256, INT64_MIN}), (Bytes{0, 1, 1}));
  EXPECT_EQ(to_bool(List<std::complex<float>>{{0, -0.0F}, {0, 2}, {2, 0}}), (Bytes{0, 1, 1}));
}

TEST_P(Casts, AnyNonzeroBoolByteIsTrue) {
  const List<std::uint8_t> bytes{0, 1, 2, 128, 255};
  EXPECT_EQ(cast_list<float>(bytes, DType::float32, DType::bool_), (List<float>{0, 1, 1, 1, 1}));
  EXPECT_EQ(cast_list<std::uint8_t>(bytes, DType::uint8, DType::bool_),
            (List<std::uint8_t>{0, 1, 1, 1, 1}));
  EXPECT_EQ(cast_list<std::uint8_t>(bytes, DType::bool_, DType::bool_), bytes);
}

TEST_P(Casts, NarrowingRoundsOnceToNearestEven) {
  EXPECT_EQ(to_bfloat16(List<double>{1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-8, 1 + 0x3p-8}),
            (Bits16{0x3F81, 0x3F80, 0x3F82}));
  EXPECT_EQ(to_float16(List<double>{1 + 0x1p-11 + 0x1p-50, 65519.999999999, 65520}),
            (Bits16{0x3C01, 0x7BFF, 0x7C00}));
  EXPECT_EQ(to_bfloat16(List<std::int32_t>{0x40400001, 0x40400000}), (Bits16{0x4E81, 0x4E80}));
  EXPECT_EQ(to_bfloat16(List<std::uint64_t>{0x8080000000000001}), Bits16{0x5F01});
  EXPECT_EQ(cast_list<float>(List<std::int64_t>{0x4000004000000001}), List<float>{0x1.000002p62F});
}

TEST_P(Casts, SubnormalsAndNanSurvive) {
  EXPECT_EQ(to_bfloat16(List<double>{0x1p-133, 0x1p-134, 0x1p-134 + 0x1p-180}), (Bits16{1, 0, 1}));
  EXPECT_EQ(to_float16(List<float>{0x1p-24F, -0x3p-25F}), (Bits16{1, 0x8002}));
  EXPECT_EQ(cast_list<float>(Bits16{1}, DType::float32, DType::float16), List<float>{0x1p-24F});
  // A NaN whose payload lies only in the bits that are dropped.
  const List<float> low_nan{std::bit_cast<float>(0x7F800001)};
  EXPECT_EQ(to_bfloat16(low_nan), Bits16{0x7FC0});
  EXPECT_EQ(to_float16(low_nan), Bits16{0x7E00});
}

TEST_P(Casts, Every16BitFloatMatchesTheScalarCast) {
  Bits16 all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  expect_all_targets(DType::float16, all);
  expect_all_targets(DType::bfloat16, all);
}

/// Each value with the neighbours that its type has on either side.
template <class T>
List<T> with_neighbours(const List<double>& values) {
  constexpr T far = std::numeric_limits<T>::infinity();
  List<T> result;
  for (const double value : values) {
    const T near = static_cast<T>(value);
    result.insert(result.end(), {near, std::nextafter(near, far), std::nextafter(near, -far)});
  }
  return result;
}

TEST_P(Casts, EveryTieOf16BitFloatsMatchesTheScalarCast) {
  const auto check = [&]<class Half>() {
    List<double> ties;
    for (std::uint16_t bits = 0; bits < 0x7FFF; ++bits) {
      const double below = std::bit_cast<Half>(bits);
      const double above = std::bit_cast<Half>(static_cast<std::uint16_t>(bits + 1));
      ties.push_back((below + above) / (bits % 3 == 0 ? -2 : 2));
    }
    EXPECT_TRUE(casts_right(runtime, dtype_of<Half>, DType::float32,
                            std::as_bytes(std::span<const float>(with_neighbours<float>(ties)))));
    EXPECT_TRUE(casts_right(runtime, dtype_of<Half>, DType::float64,
                            std::as_bytes(std::span<const double>(with_neighbours<double>(ties)))));
  };
  check.operator()<float16>();
  check.operator()<bfloat16>();
}

TEST_P(Casts, FloatingEdgesMatchTheScalarCast) {
  List<double> edges{0, -0.0, inf, -inf, nan, -nan};
  for (int exponent = -152; exponent <= 129; ++exponent) {
    for (const double digits : {1.0, -1.0, 1.5, 1 + 0x1p-24, -2 + 0x1p-8, 2 - 0x1p-11}) {
      edges.push_back(std::ldexp(digits, exponent));
    }
    edges.insert(edges.end(), {std::ldexp(1, exponent) - 1, -std::ldexp(1, exponent) - 1});
  }
  for (const DType from : {DType::float32, DType::complex64}) {
    expect_all_targets(from, with_neighbours<float>(edges));
  }
  for (const DType from : {DType::float64, DType::complex128}) {
    expect_all_targets(from, with_neighbours<double>(edges));
  }
}

TEST_P(Casts, IntegerEdgesMatchTheScalarCast) {
  // Powers of two, and the ties of each floating dtype above them.
  List<std::uint64_t> edges;
  for (int exponent = 0; exponent < 64; ++exponent) {
    const std::uint64_t power = std::uint64_t{1} << exponent;
    for (const int digits : {0, 8, 11, 24, 53}) {
      for (const std::uint64_t tie : {power + (power >> digits), power + 3 * (power >> digits)}) {
        edges.insert(edges.end(), {tie - 1, tie, tie + 1, 1 - tie, -tie, -tie - 1});
      }
    }
  }
  for_each_type<dtypes::integer.bits()>(
      [&]<class T>() { expect_all_targets(dtype_of<T>, List<T>(edges.begin(), edges.end())); });
}

TEST_P(Casts, RandomBitsOfAnyLengthMatchTheScalarCast) {
  for (const DType from : all_dtypes) {
    for (const std::size_t count : {1, 3, 7, 8, 9, 15, 17, 31, 33, 63, 64, 65, 129, 2001}) {
      expect_all_targets(from, random_bytes(count * size_of(from)));
    }
  }
}

}  // namespace
}  // namespace tenon::test
