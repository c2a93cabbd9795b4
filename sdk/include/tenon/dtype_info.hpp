// What the Array API asks of dtypes: their limits, kinds and promotion.
#pragma once

#include <tenon/c/call.h>

#include <cstdint>
#include <tenon/value.hpp>

namespace tenon {

struct FloatingInfo {
  int bits;
  /// The gap between 1 and the next number.
  double eps;
  double max;
  double min;
  double smallest_normal;
  DType dtype;
};

/// The limits of a floating dtype, or of a complex one's parts.
constexpr FloatingInfo finfo(DType type) {
  const DType dtype = real_dtype(type);
  const auto info = [dtype](double eps, double largest_power, double smallest_normal) {
    const double max = (2 - eps) * largest_power;
    return FloatingInfo{
        static_cast<int>(8 * size_of(dtype)), eps, max, -max, smallest_normal, dtype};
  };
  switch (dtype) {
    case DType::float16: return info(0x1p-10, 0x1p15, 0x1p-14);
    case DType::bfloat16: return info(0x1p-7, 0x1p127, 0x1p-126);
    case DType::float32: return info(0x1p-23, 0x1p127, 0x1p-126);
    case DType::float64: return info(0x1p-52, 0x1p1023, 0x1p-1022);
    default:
      throw Error(ErrorCode::dtype, "finfo: " + to_string(type) + " is not floating or complex");
  }
}

struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};

/// The limits of an integer dtype.
constexpr IntegerInfo iinfo(DType type) {
  if (!dtypes::integer.contains(type)) {
    throw Error(ErrorCode::dtype, "iinfo: " + to_string(type) + " is not an integer dtype");
  }
  const int bits = static_cast<int>(8 * size_of(type));
  if (dtypes::unsigned_integer.contains(type)) return {bits, UINT64_MAX >> (64 - bits), 0, type};
  return {bits, UINT64_MAX >> (65 - bits), INT64_MIN >> (64 - bits), type};
}

/// Whether a dtype is of a kind, such as `dtypes::floating | dtypes::integer`.
constexpr bool isdtype(DType dtype, DTypeSet kind) { return kind.contains(dtype); }

/// The dtype that arithmetic gives on some dtypes, tensors and numbers, not all of them numbers.
template <class... Arguments>
DType result_type(const Arguments&... arguments) {
  const TenonValue values[] = {detail::box(arguments)...};
  return DType{detail::result_of<tenon_result_type>(values, sizeof...(Arguments))};
}

/// Whether promotion takes `from` to `to`. Across kinds that may lose precision, as from int64 to
/// float16.
inline bool can_cast(DType from, DType to) {
  return tenon_can_cast(static_cast<TenonDType>(from), static_cast<TenonDType>(to)) != 0;
}

}  // namespace tenon
