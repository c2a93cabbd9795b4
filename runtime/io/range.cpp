// Finds the values that a conversion would turn into infinities, or saturate, or wrap.
#include "io/range.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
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

template <class T>
using BitsOf = type_of<DType{TENON_UINT8 + std::countr_zero(sizeof(T))}>;

/// Tests every `step`th value of the blocks in which one is suspect. `suspicion` works on bits
/// alone, which makes vector code for any processor, and is not zero for any value that may be
/// outside.
template <class T, class Suspicion, class Test>
void refuse_any(std::span<const T> values, std::size_t step, DType to, const Suspicion& suspicion,
                const Test& is_outside) {
  constexpr std::size_t block = 256;
  for (std::size_t start = 0; start < values.size(); start += block) {
    const std::size_t end = std::min(start + block, values.size());
    if (end - start == block) {
      BitsOf<T> found = 0;
      for (std::size_t i = 0; i < block; ++i) {
        BitsOf<T> bits = 0;
        std::memcpy(&bits, &values[start + i], sizeof(bits));
        found |= suspicion(bits);
      }
      if (found == 0) continue;
    }
    for (std::size_t i = start; i < end; i += step) {
      if (!is_outside(values[i])) continue;
      fail(ErrorCode::out_of_range,
           "{} is out of range for {}; choose a wider dtype, or convert it all the same with "
           "allow_overflow (for tenon convert, --allow-overflow)",
           +values[i], to_string(to));
    }
  }
}

template <std::integral T>
void check_values(std::span<const T> values, std::size_t step, DType to) {
  using Bits = BitsOf<T>;
  const IntegerInfo own = iinfo(dtype_of<T>);
  const IntegerInfo target = integers_in(to);
  const auto low = static_cast<T>(std::max(own.min, target.min));
  const auto high = static_cast<T>(std::min(own.max, target.max));
  // A power of two of the values, around zero, is sure to be inside.
  const auto top = static_cast<Bits>(std::bit_floor(static_cast<std::uint64_t>(high) + 1));
  const Bits bias = low == 0 ? 0 : top;
  const auto beyond = static_cast<Bits>(~(top + bias - 1));
  refuse_any(
      values, step, to, [=](Bits bits) { return static_cast<Bits>((bits + bias) & beyond); },
      [=](T x) { return x < low || x > high; });
}

template <class T>
void check_values(std::span<const T> values, std::size_t step, DType to) {
  using Bits = BitsOf<T>;
  using Wide = decltype(+values[0]);
  const auto refuse = [&](Wide limit, bool has_sign, const auto& is_outside) {
    // Magnitudes are ordered as their bits, so one near the limit or past it carries into the sign.
    constexpr auto sign = static_cast<Bits>(Bits{1} << ((8 * sizeof(T)) - 1));
    const auto bias = static_cast<Bits>(sign - std::bit_cast<Bits>(static_cast<T>(limit)) + 1);
    const Bits refused_sign = has_sign ? 0 : sign;
    const auto suspicion = [=](Bits bits) {
      return static_cast<Bits>((((bits & (sign - 1)) + bias) & sign) | (bits & refused_sign));
    };
    refuse_any(values, step, to, suspicion, is_outside);
  };
  if (!dtypes::integer.contains(to)) {
    const auto limit = static_cast<Wide>(overflow_threshold(to));
    refuse(limit, true, [=](Wide x) { return std::isfinite(x) && std::abs(x) >= limit; });
    return;
  }
  const IntegerInfo target = iinfo(to);
  const auto least = static_cast<Wide>(target.min);
  const Wide limit = std::ldexp(Wide{1}, static_cast<int>(std::bit_width(target.max)));
  refuse(limit, target.min != 0,
         [=](Wide x) { return std::isnan(x) || std::trunc(x) < least || x >= limit; });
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
