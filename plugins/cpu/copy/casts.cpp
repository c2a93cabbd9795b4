// Casts of consecutive elements, for every pair of dtypes.
#include <algorithm>
#include <array>
#include <limits>
#include <tenon/cast.hpp>

#include "copy/moves.hpp"
#include "copy/scalar_casts.hpp"
#include "copy/streaming.hpp"

#define HWY_TARGET_INCLUDE "copy/casts.cpp"
#include "vector/each_target.hpp"

// Elsewhere, some of Highway's conversions round otherwise than tenon::cast does.
#if TENON_IS_FULL_TARGET
#include "copy/vector_casts.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class To, class From, bool streaming = false>
void cast_elements(void* target, const void* source, std::size_t count) {
#if TENON_IS_FULL_TARGET
  constexpr std::size_t step = per_vector<To>;
  static_assert(cast_unit % (step * sizeof(To)) == 0);
  if (count >= step) {
    auto* const to = static_cast<To*>(target);
    const auto* const from = static_cast<const From*>(source);
    for (std::size_t next = 0; next < count; next += step) {
      // The last vector overlaps the one before it, unless the target consists of whole units.
      const std::size_t i = streaming ? next : std::min(next, count - step);
      if constexpr (streaming) {
        for (std::int64_t read = 0; read < std::int64_t{step * sizeof(From)}; read += line_size) {
          prefetch(from + i, prefetch_distance + read);
        }
      }
      cast_vector<streaming>(to + i, from + i);
    }
    return;
  }
#endif
  cast_scalars<To, From>(target, source, count);
}

template <class To, class From>
void cast_parts(void* target, const void* source, std::size_t count) {
  cast_elements<real_of<To>, real_of<From>>(target, source, 2 * count);
}

struct Casts {
  CastFunction cached;
  CastFunction streaming = nullptr;
};

/// Pairs that do the same to the bits share one function.
template <DType to, DType from>
constexpr Casts choose_casts() {
  using To = type_of<to>;
  using From = type_of<from>;
  constexpr bool integers = dtypes::integer.contains(to) && dtypes::integer.contains(from);
  if constexpr (to == from || (integers && sizeof(To) == sizeof(From))) {
    return {copy_elements<sizeof(To)>};
  } else if constexpr (dtypes::complex.contains(to) && dtypes::complex.contains(from)) {
    return {cast_parts<To, From>};
  } else if constexpr (dtypes::signed_integer.contains(to) && std::is_integral_v<From>) {
    return choose_casts<dtype_of<std::make_unsigned_t<To>>, from>();
  } else if constexpr (dtypes::signed_integer.contains(from) && std::is_integral_v<To> &&
                       sizeof(To) <= sizeof(From)) {
    return choose_casts<to, dtype_of<std::make_unsigned_t<From>>>();
  } else if constexpr (HWY_ARCH_X86 && TENON_IS_FULL_TARGET &&
                       (dtypes::floating.contains(to) || dtypes::floating.contains(from))) {
    return {cast_elements<To, From>, cast_elements<To, From, true>};
  } else {
    return {cast_elements<To, From>};
  }
}

CastFunction find_cast(DType to, DType from, bool streaming) {
  constexpr std::size_t count = all_dtypes.size();
  static constexpr auto table = []<std::size_t... pair>(std::index_sequence<pair...>) {
    return std::array{choose_casts<all_dtypes[pair / count], all_dtypes[pair % count]>()...};
  }(std::make_index_sequence<count * count>{});
  const Casts& casts =
      table[(static_cast<std::size_t>(to) * count) + static_cast<std::size_t>(from)];
  return streaming ? casts.streaming : casts.cached;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CastFunction cast_function(Target target, DType to, DType from) {
  return TENON_FOR_TARGET(target, find_cast)(to, from, false);
}

CastFunction streaming_cast_function(Target target, DType to, DType from) {
  return TENON_FOR_TARGET(target, find_cast)(to, from, true);
}

}  // namespace tenon::cpu
#endif
