// Elements in plain host memory, made, converted and compared without the code under test.
#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <tenon/cast.hpp>

namespace tenon::cli {
namespace {

using Complex = std::complex<double>;

template <class T>
T load(const std::byte* place) {
  if constexpr (std::is_same_v<T, bool>) {
    return *place != std::byte{0};
  } else {
    T value{};
    std::memcpy(&value, place, sizeof(T));
    return value;
  }
}

template <class T>
Values values_of(const std::vector<T>& numbers) {
  Values values(dtype_of<T>, {numbers.size()});
  std::ranges::copy(std::as_bytes(std::span(numbers)), values.bytes.begin());
  return values;
}

template <class To, class From>
void convert(std::byte* target, const std::byte* source, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const To value = cast<To>(load<From>(source + (i * sizeof(From))));
    std::memcpy(target + (i * sizeof(To)), &value, sizeof(To));
  }
}

/// Each number and its negative. A complex dtype has them in both parts, in several pairs.
Values with_both_signs(std::vector<double> numbers, DType dtype) {
  const std::size_t count = numbers.size();
  for (std::size_t i = 0; i < count; ++i) numbers.push_back(-numbers[i]);
  if (!dtypes::complex.contains(dtype)) return converted(values_of(numbers), dtype);
  std::vector<Complex> pairs;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    pairs.emplace_back(numbers[i], i < count ? 0 : numbers[i * 5 % numbers.size()]);
    if (i < count) pairs.emplace_back(0, numbers[i]);
  }
  return converted(values_of(pairs), dtype);
}

DType widest_like(DType dtype) {
  return dtypes::complex.contains(dtype) ? DType::complex128 : DType::float64;
}

std::vector<double> special_numbers() {
  using Limits = std::numeric_limits<double>;
  return {0, 1, Limits::infinity(), Limits::quiet_NaN()};
}

/// The bits of precision of the floating dtypes that a cast can round to.
constexpr int precisions[] = {8, 11, 24};
/// The powers of two at which integer dtypes end.
constexpr int widths[] = {7, 8, 15, 16, 31, 32, 63};

Values integer_edges(DType dtype) {
  constexpr std::uint64_t one = 1;
  std::vector<std::uint64_t> numbers{0, 1, 2, 3, (one << 53) + 1};
  for (const int width : widths) {
    numbers.insert(numbers.end(), {(one << width) - 1, one << width});
  }
  // Just past a tie, which a cast that rounds twice takes the wrong way.
  for (const int bits : precisions) {
    for (const int top : {30, 62}) numbers.push_back((one << top) + (one << (top - bits)) + 1);
  }
  const std::size_t count = numbers.size();
  for (std::size_t i = 1; i < count; ++i) numbers.push_back(0 - numbers[i]);
  return converted(values_of(numbers), dtype);
}

Values inexact_edges(DType dtype) {
  using Double = std::numeric_limits<double>;
  using Float = std::numeric_limits<float>;
  std::vector<double> numbers = special_numbers();
  numbers.insert(numbers.end(), {0.5, 1.5, 2.5, 0.1, 88.5, 710, 65504, 65520, 0x1p-14, 0x1p-24,
                                 0x1p-25, 0x1p-133, 0x1p64, Float::max(), Float::min(),
                                 Float::denorm_min(), Double::max(), Double::denorm_min()});
  for (const int width : widths) {
    numbers.insert(numbers.end(), {std::ldexp(1, width) - 0.5, std::ldexp(1, width)});
  }
  // A tie that rounds down to even, one that rounds up, and a number just past the first.
  for (const int bits : precisions) {
    const double half = std::ldexp(1, -bits);
    numbers.insert(numbers.end(), {1 + half, 1 + (3 * half), 1 + half + 0x1p-40});
  }
  return with_both_signs(numbers, dtype);
}

bool identical(double a, double b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

bool is_finite(Complex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

bool alike(Complex actual, Complex expected, bool is_complex, const Likeness& likeness) {
  if (identical(actual.real(), expected.real()) && identical(actual.imag(), expected.imag())) {
    return true;
  }
  if (!likeness.tolerance) return false;
  // Implementations differ, rightly, in which part of a complex infinity is NaN.
  if (!is_finite(expected)) return is_complex && !is_finite(actual);
  if (actual == expected) return is_complex || !likeness.signed_zeros;
  const auto size = [](Complex z) { return std::max(std::abs(z.real()), std::abs(z.imag())); };
  const auto [rtol, atol] = *likeness.tolerance;
  return is_finite(actual) && size(actual - expected) <= atol + (rtol * size(expected));
}

}  // namespace

std::int64_t count_of(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

Values::Values(DType element_dtype, const Shape& sizes)
    : dtype(element_dtype), shape(sizes), bytes(count_of(sizes) * size_of(element_dtype)) {}

// GCC 12 would compare the vectors byte by byte.
bool Values::has_bytes_of(const Values& other) const {
  return bytes.size() == other.bytes.size() &&
         (bytes.empty() || std::memcmp(at(0), other.at(0), bytes.size()) == 0);
}

std::string Values::index_text(std::size_t i) const {
  auto rest = static_cast<std::int64_t>(i);
  Shape index = shape;
  for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
    index[axis] = rest % shape[axis];
  }
  return to_string(index);
}

std::string Values::element_text(std::size_t i) const {
  std::string text;
  visit_type(dtype, [&]<class T>() {
    const T value = load<T>(at(i));
    if constexpr (dtypes::complex.contains(dtype_of<T>)) {
      text = fmt::format("{}{:+}i", value.real(), value.imag());
    } else if constexpr (std::is_arithmetic_v<T>) {
      text = fmt::format("{}", value);
    } else {
      text = fmt::format("{}", cast<float>(value));
    }
  });
  return text;
}

Values converted(const Values& values, DType dtype) {
  if (dtype == values.dtype) return values;
  Values result(dtype, values.shape);
  void (*loop)(std::byte*, const std::byte*, std::size_t) = nullptr;
  visit_type(dtype, [&]<class To>() {
    visit_type(values.dtype, [&]<class From>() { loop = convert<To, From>; });
  });
  loop(result.at(0), values.at(0), values.count());
  return result;
}

Values random_values(DType dtype, const Shape& shape, double low, double high, std::uint64_t seed) {
  std::mt19937_64 bits(seed);
  const bool whole = !dtypes::inexact.contains(dtype);
  const auto draw = [&] {
    const double number = std::lerp(low, high, static_cast<double>(bits() >> 11) * 0x1p-53);
    return whole ? std::min(std::max(std::round(number), std::ceil(low)), std::floor(high))
                 : number;
  };
  Values wide(widest_like(dtype), shape);
  for (std::size_t i = 0; i < wide.bytes.size(); i += sizeof(double)) {
    const double number = draw();
    std::memcpy(&wide.bytes[i], &number, sizeof number);
  }
  return converted(wide, dtype);
}

Values special_values(DType dtype) {
  return dtypes::inexact.contains(dtype) ? with_both_signs(special_numbers(), dtype)
                                         : converted(values_of<int>({0, 1}), dtype);
}

Values edge_values(DType dtype) {
  if (dtype != DType::bool_) {
    return dtypes::integer.contains(dtype) ? integer_edges(dtype) : inexact_edges(dtype);
  }
  Values bytes = values_of<std::uint8_t>({0, 1, 2, 0, 128, 255, 0});
  bytes.dtype = dtype;
  return bytes;
}

Values cycled(const Values& pool, const Shape& shape, std::size_t run) {
  Values values(pool.dtype, shape);
  const std::size_t count = values.count();
  const std::size_t period = pool.count();
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(values.at(i), pool.at(i / run % period), size_of(pool.dtype));
  }
  return values;
}

Values with_equal_rows(Values values) {
  if (values.shape.empty() || values.bytes.empty()) return values;
  const std::size_t row = values.bytes.size() / values.shape[0];
  for (std::size_t i = row; i < values.bytes.size(); ++i) values.bytes[i] = values.bytes[i - row];
  return values;
}

Values as_matrices(const Values& values, double diagonal, bool hermitian) {
  if (values.shape.size() < 2) return values;
  const auto rows = static_cast<std::size_t>(values.shape[-2]);
  const auto columns = static_cast<std::size_t>(values.shape[-1]);
  const bool mirrors = hermitian && rows == columns;
  Values wide = converted(values, DType::complex128);
  for (std::size_t i = 0; i < wide.count(); ++i) {
    const std::size_t row = i / columns % rows;
    const std::size_t column = i % columns;
    auto number = load<Complex>(wide.at(i));
    if (row == column) number = (mirrors ? number.real() : number) + diagonal;
    if (row < column && mirrors) {
      number = std::conj(load<Complex>(wide.at(i + ((column - row) * (columns - 1)))));
    }
    std::memcpy(wide.at(i), &number, sizeof number);
  }
  return converted(wide, values.dtype);
}

double magnitude(const Values& values) {
  const Values wide = converted(values, widest_like(values.dtype));
  double largest = 0;
  for (std::size_t i = 0; i < wide.bytes.size(); i += sizeof(double)) {
    const auto part = load<double>(&wide.bytes[i]);
    if (std::isfinite(part)) largest = std::max(largest, std::abs(part));
  }
  return largest;
}

std::optional<std::size_t> first_difference(const Values& actual, const Values& expected,
                                            const Likeness& likeness) {
  const std::size_t count = actual.count();
  if (actual.has_bytes_of(expected)) return {};
  if (dtypes::integer.contains(actual.dtype)) {
    const auto place = std::ranges::mismatch(actual.bytes, expected.bytes).in1;
    return (place - actual.bytes.begin()) / size_of(actual.dtype);
  }
  const Values a = converted(actual, DType::complex128);
  const Values b = converted(expected, DType::complex128);
  const bool is_complex = dtypes::complex.contains(actual.dtype);
  const Likeness rule = actual.dtype == DType::bool_ ? Likeness{} : likeness;
  for (std::size_t i = 0; i < count; ++i) {
    if (!alike(load<Complex>(a.at(i)), load<Complex>(b.at(i)), is_complex, rule)) return i;
  }
  return {};
}

}  // namespace tenon::cli
