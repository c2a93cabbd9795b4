// Chooses the loops for an encoding.
#include "narrow/panels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#define HWY_TARGET_INCLUDE "narrow/panels.cpp"
#include "vector/each_target.hpp"
#if TENON_IS_FULL_TARGET
// These are compiled for each target too, and each needs those before it.
// clang-format off
#include "matmul/registers.hpp"
#include "narrow/dots.hpp"
#include "narrow/unpacking.hpp"
#include "narrow/integer_tile.hpp"
#include "narrow/float_tile.hpp"
// clang-format on
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#if TENON_IS_FULL_TARGET

constexpr bool is_float8(int index) { return encodings::all[index].elements == 1; }

template <class Dots, int index>
constexpr IntegerLoops integer_loops_of() {
  if constexpr (is_float8(index)) {
    return {};
  } else {
    constexpr CodeLayout own = PanelBlock<index>::layout;
    constexpr bool has_planes = splits<Dots>(own.bits);
    return {round_row<Dots, own.bits, own.group>, scaled_row<index>, unpack<index, has_planes>,
            scaled_tile<Dots, own.group, has_planes, own.has_minimum>, integer_tile_rows};
  }
}

template <int index>
constexpr FloatLoops float_loops_of() {
  constexpr CodeLayout own = PanelBlock<index>::layout;
  using Wide = Widening<is_float8(index) ? encodings::all[index].meaning : Meaning::integer,
                        is_float8(index) ? 0 : own.middle(), own.group>;
  return {unpack<index, false>,
          {Wide::template add_rows<1>, Wide::template add_rows<2>, Wide::template add_rows<3>,
           Wide::template add_rows<4>},
          Wide::widen};
}

template <class Dots>
int prepare_exact(RoundedStretch& x) {
  return prepare<Dots, 8, stretch>(x)[0];
}

template <class Dots>
constexpr ExactLoops exact_loops_of{prepare_exact<Dots>, unpack<plain_bytes, splits<Dots>(8)>,
                                    exact_tile<Dots>, integer_tile_rows};

template <class Dots>
constexpr auto integer_table = []<int... index>(std::integer_sequence<int, index...>) {
  return std::array{integer_loops_of<Dots, index>()...};
}(std::make_integer_sequence<int, encodings::count>{});

constexpr auto float_table = []<int... index>(std::integer_sequence<int, index...>) {
  return std::array{float_loops_of<index>()...};
}(std::make_integer_sequence<int, encodings::count>{});

IntegerLoops find_integer_loops(int encoding, bool is_fused) {
  return (is_fused ? integer_table<FusedDots> : integer_table<PlainDots>)[encoding];
}
FloatLoops find_float_loops(int encoding) { return float_table[encoding]; }
ExactLoops find_exact_loops(bool is_fused) {
  return is_fused ? exact_loops_of<FusedDots> : exact_loops_of<PlainDots>;
}

#else

IntegerLoops find_integer_loops(int /*encoding*/, bool /*is_fused*/) { return {}; }
FloatLoops find_float_loops(int /*encoding*/) { return {}; }
ExactLoops find_exact_loops(bool /*is_fused*/) { return {}; }

#endif

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

IntegerLoops integer_loops(Target target, int encoding, bool has_few_rows) {
  IntegerLoops loops = TENON_FOR_TARGET(target, find_integer_loops)(
      encoding, !has_few_rows && has_byte_dots(target));
  if (!has_few_rows) loops.row = nullptr;
  return loops;
}

FloatLoops float_loops(Target target, int encoding) {
  return TENON_FOR_TARGET(target, find_float_loops)(encoding);
}

ExactLoops exact_loops(Target target) {
  return TENON_FOR_TARGET(target, find_exact_loops)(has_byte_dots(target));
}

}  // namespace tenon::cpu
#endif
