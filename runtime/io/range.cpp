// Finds the values that a conversion would turn into infinities, or saturate, or wrap.
#include "io/range.hpp"

#include <algorithm>
#include <cmath>
#include <tenon/dtype_info.hpp>
#include <tenon/traits.hpp>

#include "core/floating_point.hpp"
#include "io/errors.hpp"

namespace tenon::io {
namespace {

/// The least magnitude that a floating dtype narrower than float64 rounds to infinity.
double overflow_threshold(DType dtype) {
  const FloatingInfo info = finfo(dtype);
  return info.max + std::ldexp(info.eps / 2, std::ilogb(info.max));
}

/// The integers that a dtype holds, or for float16 those that it rounds to a finite number.
IntegerInfo integers_in(DType dtype) {
  if (dtype != DType::float16) return iinfo(dtype);
  const auto largest = static_cast<std::int64_t>(overflow_threshold(dtype)) - 1;
  return {.bits = 0, .max = static_cast<std::uint64_t>(largest), .min = -largest, .dtype = dtype};
}

/// Tests every `step`th value.
template <class T, class Test>
void refuse_any(std::span<const T> values, std::size_t step, DType to, const Test& is_outside) {
  // Without a branch, and with a fixed length, the loop over a block becomes vector code.
  constexpr std::size_t block = 256;
  for (std::size_t start = 0; start < values.size(); start += block) {
    const std::size_t end = std::min(start + block, values.size());
    if (end - start == block) {
      unsigned found = 0;
      for (std::size_t i = 0; i < block; ++i) found |= is_outside(values[start + i]);
      if (found == 0) continue;
    }
    for (std::size_t i = start; i < end; i += step) {
      if (is_outside(values[i]) == 0) continue;
      fail(ErrorCode::out_of_range,
           "{} is out of range for {}; choose a wider dtype, or convert it all the same with "
           "allow_overflow (for tenon convert, --allow-overflow)",
           +values[i], to_string(to));
    }
  }
}

constexpr unsigned as_bit(bool value) { return value ? 1 : 0; }

template <std::integral T>
void check_values(std::span<const T> values, std::size_t step, DType to) {
  const IntegerInfo own = iinfo(dtype_of<T>);
  const IntegerInfo target = integers_in(to);
  const auto low = static_cast<T>(std::max(own.min, target.min));
  const auto high = static_cast<T>(std::min(own.max, target.max));
  refuse_any(values, step, to, [=](T x) { return as_bit(x < low) | as_bit(x > high); });
}

template <class T>
void check_values(std::span<const T> values, std::size_t step, DType to) {
  using Wide = decltype(+values[0]);
  constexpr Wide infinity = std::numeric_limits<Wide>::infinity();
  if (!dtypes::integer.contains(to)) {
    const auto limit = static_cast<Wide>(overflow_threshold(to));
    refuse_any(values, step, to, [=](Wide x) {
      return as_bit(std::abs(x) >= limit) & as_bit(std::abs(x) != infinity);
    });
    return;
  }
  // Fractions are cut off, so what is in range lies strictly between these. NaN does not.
  const IntegerInfo target = iinfo(to);
  const auto least = static_cast<Wide>(target.min);
  const Wide below = std::min(least - 1, std::nextafter(least, -infinity));
  const Wide above = std::ldexp(Wide{1}, std::bit_width(target.max));
  refuse_any(values, step, to, [=](Wide x) { return (as_bit(x > below) & as_bit(x < above)) ^ 1; });
}

}  // namespace

bool can_overflow(DType from, DType to) {
  from = real_dtype(from);
  to = real_dtype(to);
  if (from == DType::bool_ || to == DType::bool_) return false;
  if (dtypes::floating.contains(from)) {
    return dtypes::integer.contains(to) || finfo(from).max > finfo(to).max;
  }
  if (dtypes::floating.contains(to) && to != DType::float16) return false;
  const IntegerInfo target = integers_in(to);
  return iinfo(from).min < target.min || iinfo(from).max > target.max;
}

void require_in_range(std::span<const std::byte> elements, DType from, DType to) {
  if (!can_overflow(from, to)) return;
  const core::FloatingPointScope floating_point;
  const bool drops_imaginary = dtypes::complex.contains(from) && !dtypes::complex.contains(to);
  visit_type<(dtypes::integer | dtypes::floating).bits()>(real_dtype(from), [&]<class T>() {
    const std::span values(reinterpret_cast<const T*>(elements.data()),
                           elements.size() / sizeof(T));
    check_values(values, drops_imaginary ? 2 : 1, to);
  });
}

}  // namespace tenon::io
