// Dtypes by name and by kind, and how they promote.
#include "core/dtype.hpp"

#include <array>
#include <tenon/dtype_info.hpp>
#include <utility>

#include "core/error.hpp"

namespace tenon::core {
namespace {

constexpr std::array<const char*, all_dtypes.size()> official_names{
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

/// By the number of the dtype. A number in an alias counts bits.
constexpr std::array<std::array<std::string_view, 4>, all_dtypes.size()> aliases{{
    {},
    {"char"},
    {"short", "i16"},
    {"int", "i32"},
    {"long", "i64"},
    {"byte"},
    {"u16"},
    {"u32"},
    {"u64"},
    {"half", "f16", "fp16"},
    {"bf16"},
    {"float", "single", "f32", "fp32"},
    {"double", "f64", "fp64"},
    {"complex", "c64"},
    {"complex_double", "cdouble", "c128"},
}};

constexpr bool is_dtype(TenonDType dtype) {
  return dtype >= 0 && std::cmp_less(dtype, all_dtypes.size());
}

DType promote_integers(DType a, DType b) {
  if (dtypes::signed_integer.contains(a) == dtypes::signed_integer.contains(b)) {
    return std::max(a, b);
  }
  const auto [with_sign, without] = std::minmax(a, b);
  for (const DType wider : {DType::int16, DType::int32, DType::int64}) {
    if (size_of(wider) > size_of(without)) return std::max(with_sign, wider);
  }
  fail(ErrorCode::dtype, "no dtype holds both {} and {}; convert one with astype", a, b);
}

}  // namespace

DType checked_dtype(TenonDType dtype) {
  if (!is_dtype(dtype)) fail(ErrorCode::dtype, "there is no dtype with the number {}", dtype);
  return DType{dtype};
}

DType dtype_named(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const DType dtype : all_dtypes) {
    const auto& others = aliases[static_cast<std::size_t>(dtype)];
    if (lower == to_string(dtype) || (!lower.empty() && std::ranges::count(others, lower) != 0)) {
      return dtype;
    }
  }
  if (lower == "i8" || lower == "u8") {
    fail(ErrorCode::dtype, "the dtype {0} is ambiguous, as NumPy counts bytes; write {1}8 or {1}64",
         quote(name), std::string_view(lower == "i8" ? "int" : "uint"));
  }
  fail(ErrorCode::dtype, "unknown dtype {}{}", quote(name),
       suggest(name, dtype_names(dtypes::all)));
}

Names dtype_names(DTypeSet set) {
  Names result;
  for (const DType dtype : all_dtypes) {
    if (set.contains(dtype)) result.push_back(to_string(dtype));
  }
  return result;
}

DType promote(DType a, DType b) {
  // Dtypes are numbered by kind, and within the floating and complex kinds by width.
  const auto [low, high] = std::minmax(a, b);
  if (low == high) return high;
  if (kind_of(low) == Kind::integer && kind_of(high) == Kind::integer) {
    return promote_integers(a, b);
  }
  if (low == DType::float16 && high == DType::bfloat16) return DType::float32;
  if (low == DType::float64) return DType::complex128;
  return high;
}

}  // namespace tenon::core

using namespace tenon;
using namespace tenon::core;

const char* tenon_dtype_name(TenonDType dtype) {
  return is_dtype(dtype) ? official_names[static_cast<std::size_t>(dtype)] : nullptr;
}

size_t tenon_dtype_size(TenonDType dtype) { return is_dtype(dtype) ? size_of(DType{dtype}) : 0; }

TenonError* tenon_dtype_parse(const char* name, TenonDType* result) {
  return guard([&] {
    required(result, "result") = static_cast<TenonDType>(dtype_named(required_text(name, "name")));
  });
}

TenonError* tenon_dtype_kind(const char* kind, TenonDTypeSet* result) {
  return guard([&] {
    constexpr std::pair<std::string_view, DTypeSet> kinds[] = {
        {"bool", DType::bool_},
        {"signed integer", dtypes::signed_integer},
        {"unsigned integer", dtypes::unsigned_integer},
        {"integral", dtypes::integer},
        {"real floating", dtypes::floating},
        {"complex floating", dtypes::complex},
        {"numeric", dtypes::integer | dtypes::inexact}};
    const std::string_view wanted = required_text(kind, "kind");
    Names known;
    for (const auto& [name, set] : kinds) {
      if (name == wanted) {
        required(result, "result") = set.bits();
        return;
      }
      known.emplace_back(name);
    }
    fail(ErrorCode::invalid_argument, "unknown kind of dtype \"{}\"; there are {}", wanted,
         join(known));
  });
}

TenonError* tenon_finfo(TenonDType dtype, TenonFloatingInfo* result) {
  return guard([&] {
    const FloatingInfo info = finfo(checked_dtype(dtype));
    required(result, "result") = {info.bits, static_cast<TenonDType>(info.dtype),
                                  info.eps,  info.max,
                                  info.min,  info.smallest_normal};
  });
}

TenonError* tenon_iinfo(TenonDType dtype, TenonIntegerInfo* result) {
  return guard([&] {
    const IntegerInfo info = iinfo(checked_dtype(dtype));
    required(result, "result") = {info.bits, dtype, info.max, info.min};
  });
}

int32_t tenon_can_cast(TenonDType from, TenonDType to) {
  if (!is_dtype(from) || !is_dtype(to)) return 0;
  const auto lacks_promotion = [](DType a, DType b) {
    return a == DType::uint64 && dtypes::signed_integer.contains(b);
  };
  if (lacks_promotion(DType{from}, DType{to}) || lacks_promotion(DType{to}, DType{from})) return 0;
  return promote(DType{from}, DType{to}) == DType{to} ? 1 : 0;
}
