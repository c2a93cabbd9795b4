// Dtypes by name and by kind, and how they promote.
#pragma once

#include <cstdint>
#include <string_view>
#include <tenon/dtype.hpp>

#include "core/names.hpp"

namespace tenon::core {

/// In rising order: promotion across kinds gives the higher one.
enum class Kind : std::uint8_t { boolean, integer, floating, complex };

constexpr Kind kind_of(DType dtype) {
  if (dtypes::complex.contains(dtype)) return Kind::complex;
  if (dtypes::floating.contains(dtype)) return Kind::floating;
  return dtype == DType::bool_ ? Kind::boolean : Kind::integer;
}

constexpr bool is_number(TenonKind kind) {
  return kind >= TENON_KIND_BOOL && kind <= TENON_KIND_COMPLEX;
}

/// The kind of a boxed number.
constexpr Kind kind_of(TenonKind number) {
  switch (number) {
    case TENON_KIND_BOOL: return Kind::boolean;
    case TENON_KIND_REAL: return Kind::floating;
    case TENON_KIND_COMPLEX: return Kind::complex;
    default: return Kind::integer;
  }
}

/// A set from the C ABI. Zero means the dtypes of the first release, as a kernel that says nothing
/// cannot know a later one.
constexpr DTypeSet dtype_set(TenonDTypeSet bits) {
  constexpr TenonDTypeSet first_release = (TenonDTypeSet{2} << TENON_COMPLEX128) - 1;
  return DTypeSet(bits == 0 ? first_release : bits & dtypes::all.bits());
}

/// A dtype from the C ABI. An unknown one is an error.
DType checked_dtype(TenonDType dtype);

DType dtype_named(std::string_view name);
Names dtype_names(DTypeSet set);
DType promote(DType a, DType b);

}  // namespace tenon::core
