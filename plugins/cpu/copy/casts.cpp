// Casts of consecutive elements, for every pair of dtypes.
#include <array>
#include <cstring>
#include <limits>
#include <tenon/cast.hpp>

#include "copy/moves.hpp"
#include "copy/scalar_casts.hpp"

#define HWY_TARGET_INCLUDE "copy/casts.cpp"
#include "vector/each_target.hpp"

// Elsewhere, some of Highway's conversions round otherwise than tenon::cast does.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
#include "copy/vector_casts.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class To, class From>
void cast_elements(void* target, const void* source, std::size_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  constexpr std::size_t lanes = cast_lanes<To, From>;
  if (count >= lanes) {
    auto* const to = static_cast<To*>(target);
    const auto* const from = static_cast<const From*>(source);
    // The last vector overlaps the one before it.
    const std::size_t last = count - lanes;
    for (std::size_t i = 0; i < last; i += lanes) cast_vector(to + i, from + i);
    cast_vector(to + last, from + last);
    return;
  }
#endif
  cast_scalars<To, From>(target, source, count);
}

template <class To, class From>
void cast_parts(void* target, const void* source, std::size_t count) {
  cast_elements<real_of<To>, real_of<From>>(target, source, 2 * count);
}

/// Pairs that do the same to the bits share one function.
template <DType to, DType from>
constexpr CastFunction choose_cast() {
  using To = type_of<to>;
  using From = type_of<from>;
  constexpr bool integers = dtypes::integer.contains(to) && dtypes::integer.contains(from);
  if constexpr (to == from || (integers && sizeof(To) == sizeof(From))) {
    return copy_elements<sizeof(To)>;
  } else if constexpr (dtypes::complex.contains(to) && dtypes::complex.contains(from)) {
    return cast_parts<To, From>;
  } else if constexpr (dtypes::signed_integer.contains(to) && std::is_integral_v<From>) {
    return choose_cast<dtype_of<std::make_unsigned_t<To>>, from>();
  } else if constexpr (dtypes::signed_integer.contains(from) && std::is_integral_v<To> &&
                       sizeof(To) <= sizeof(From)) {
    return choose_cast<to, dtype_of<std::make_unsigned_t<From>>>();
  } else {
    return cast_elements<To, From>;
  }
}

CastFunction find_cast(DType to, DType from) {
  constexpr std::size_t count = all_dtypes.size();
  static constexpr auto table = []<std::size_t... pair>(std::index_sequence<pair...>) {
    return std::array{choose_cast<all_dtypes[pair / count], all_dtypes[pair % count]>()...};
  }(std::make_index_sequence<count * count>{});
  return table[(static_cast<std::size_t>(to) * count) + static_cast<std::size_t>(from)];
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CastFunction cast_function(Target target, DType to, DType from) {
  return TENON_FOR_TARGET(target, find_cast)(to, from);
}

}  // namespace tenon::cpu
#endif
