// Reads a panel's blocks into vectors, as the table of encodings describes them. It is included
// once for each full target, after dots.hpp.

#include "vector/unrolling.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using encodings::Meaning;
using encodings::Real;

constexpr int lanes = hn::MaxLanes(floats);
/// How many vectors a panel's rows fill.
constexpr int panel_vectors = panel_rows / lanes;

/// What the tiles know of an encoding.
struct CodeLayout {
  int bits;
  int group;
  bool has_minimum;

  [[nodiscard]] constexpr int middle() const { return 1 << (bits - 1); }
  [[nodiscard]] constexpr int groups() const { return stretch / group; }
};

/// Bits of each byte, from one position to another.
template <int from, int to, int width, class D>
TENON_INLINE hn::Vec<D> moved_bits(D d, hn::Vec<D> v) {
  if constexpr (width == 8) {
    return v;
  } else {
    const auto pairs = BitCast(hn::Repartition<std::uint16_t, D>(), v);
    const auto mask = Set(d, ((1 << width) - 1) << to);
    if constexpr (from > to) return And(BitCast(d, hn::ShiftRight<from - to>(pairs)), mask);
    if constexpr (from < to) return And(BitCast(d, hn::ShiftLeft<to - from>(pairs)), mask);
    return And(v, mask);
  }
}

template <class Function>
constexpr std::array<std::uint8_t, 16> table_of(Function function) {
  std::array<std::uint8_t, 16> table{};
  for (int i = 0; i < 16; ++i) table[i] = static_cast<std::uint8_t>(function(i));
  return table;
}

/// Byte `j` of each 32-bit lane, in all of its bytes or else in the lowest.
template <int j, bool repeats>
TENON_INLINE Bytes lane_byte(Bytes v) {
  alignas(16) static constexpr auto order =
      table_of([](int i) { return repeats || i % 4 == 0 ? (i / 4 * 4) + j : 0x80; });
  return hn::TableLookupBytesOr0(v, LoadDup128(bytes, order.data()));
}

/// The blocks of a panel's rows at one depth.
template <int index>
struct PanelBlock {
  static constexpr encodings::Encoding encoding = in_blocks(encodings::all[index]);
  static constexpr encodings::Integers integers = encoding.codes;
  static constexpr bool has_table =
      encoding.meaning == Meaning::iq4 || encoding.meaning == Meaning::e2m1;
  static constexpr int bits = encoding.meaning == Meaning::iq4 ? 8
                              : encoding.meaning == Meaning::e2m1
                                  ? 5
                                  : integers.low.width + integers.high.width;
  static constexpr CodeLayout layout{bits, encoding.group, encoding.minimum.real != Real::none};
  static constexpr int stretches = encoding.elements / stretch;
  static constexpr int size = encoding.bytes * panel_rows;

  const std::uint8_t* data;

  /// Blocks are read in order, from memory. The addresses may lie past the tensor.
  TENON_INLINE void fetch_ahead(int part, std::uintptr_t distance) const {
    const auto start =
        reinterpret_cast<std::uintptr_t>(data) + distance + (part * size / stretches);
    _Pragma("GCC unroll 16") for (int at = 0; at < size / stretches; at += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(start + at));
    }
  }

  /// Four codes of each of one vector's rows, from an element on.
  template <int element>
  [[nodiscard]] TENON_INLINE Bytes codes(int vector) const {
    Bytes own = field<integers.low, element, 0>(vector);
    if constexpr (integers.high.width != 0)
      own = Or(own, field<integers.high, element, integers.low.width>(vector));
    if constexpr (integers.is_signed) own = Xor(own, Set(bytes, 0x80));
    if constexpr (has_table) {
      alignas(16) static constexpr auto values = table_of(
          [](int i) { return static_cast<int>(value_of(encoding.meaning, i)) + layout.middle(); });
      own = TableLookupBytes(LoadDup128(bytes, values.data()), own);
    }
    return own;
  }

  template <int group>
  [[nodiscard]] TENON_INLINE Floats scale(int vector) const {
    return factor<encoding.scale, group>(vector);
  }

  /// For codes that count from the middle of their range. Those of encodings without one do so.
  template <int group>
  [[nodiscard]] TENON_INLINE Floats minimum(int vector, Floats scale) const {
    if constexpr (layout.has_minimum) {
      const Floats stored = factor<encoding.minimum, group>(vector);
      return NegMulAdd(scale, Set(floats, layout.middle()),
                       encoding.adds_minimum ? Neg(stored) : stored);
    } else {
      return Zero(floats);
    }
  }

 private:
  /// One byte of each of a vector's rows.
  [[nodiscard]] TENON_INLINE const std::uint8_t* piece(int offset, int vector) const {
    return data + (offset * panel_rows) + (vector * lanes);
  }

  template <encodings::Field own, int element, int to>
  [[nodiscard]] TENON_INLINE Bytes field(int vector) const {
    constexpr encodings::Place place = own.place(element);
    constexpr int byte = (place.byte - own.offset) % 4;
    const Bytes four =
        LoadU(bytes, data + ((place.byte - byte) * panel_rows) + (vector * lanes * 4));
    if constexpr (own.width == 1 && own.run == 1) {
      // The four bits are neighbours in one byte. Each byte gets all, and keeps its own.
      static_assert(to == 4);
      const auto high = hn::ShiftLeft<4 - place.shift>(BitCast(shorts, four));
      const Bytes kept = And(lane_byte<byte, true>(BitCast(bytes, high)),
                             BitCast(bytes, Set(ints, INT32_MIN | 0x402010)));
      return Min(kept, Set(bytes, 0x10));
    } else {
      return moved_bits<place.shift, to, own.width>(bytes, four);
    }
  }

  template <encodings::Factor own, int group>
  [[nodiscard]] TENON_INLINE Floats factor(int vector) const {
    if constexpr (own.multiples.low.width == 0) {
      return real<own.real>(own.offset, vector);
    } else {
      constexpr encodings::Integers multiples = own.multiples;
      constexpr hn::Rebind<std::uint8_t, decltype(ints)> narrow;
      constexpr encodings::Place low = multiples.low.place(group);
      auto whole = moved_bits<low.shift, 0, multiples.low.width>(
          narrow, LoadU(narrow, piece(low.byte, vector)));
      if constexpr (multiples.high.width != 0) {
        constexpr encodings::Place high = multiples.high.place(group);
        whole = Or(whole, moved_bits<high.shift, multiples.low.width, multiples.high.width>(
                              narrow, LoadU(narrow, piece(high.byte, vector))));
      }
      Ints wide = PromoteTo(ints, whole);
      if constexpr (multiples.is_signed) {
        wide = PromoteTo(ints, BitCast(hn::RebindToSigned<decltype(narrow)>(), whole));
      } else if constexpr (multiples.bias != 0) {
        wide = Sub(wide, Set(ints, multiples.bias));
      }
      return Mul(real<own.real>(own.offset, vector), ConvertTo(floats, wide));
    }
  }

  template <Real kind>
  [[nodiscard]] TENON_INLINE Floats real(int offset, int vector) const {
    // Rows of bytes have any alignment, so all are read as bytes.
    constexpr int width = std::max(bytes_in(kind), 1);
    const auto raw = LoadU(hn::CappedTag<std::uint8_t, width * lanes>(),
                           data + (offset * panel_rows) + (vector * lanes * width));
    if constexpr (kind == Real::float32) {
      return BitCast(floats, raw);
    } else if constexpr (kind == Real::float16) {
      return PromoteTo(floats, BitCast(hn::Rebind<hwy::float16_t, decltype(floats)>(), raw));
    } else if constexpr (kind == Real::power_of_two) {
      // The two least are subnormal.
      const Ints exponent = PromoteTo(ints, raw);
      const Ints one = Set(ints, 1);
      return BitCast(floats, IfThenElse(Gt(exponent, one), hn::ShiftLeft<23>(Sub(exponent, one)),
                                        hn::ShiftLeft<21>(Add(exponent, one))));
    } else {
      return Set(floats, 1);
    }
  }
};

/// The upper four bits of codes in plane 0, and the others in plane 1.
TENON_INLINE Bytes half_of(Bytes codes, int plane) {
  return plane == 0 ? moved_bits<4, 0, 4>(bytes, codes) : moved_bits<0, 0, 4>(bytes, codes);
}

template <int index, bool splits>
void unpack(UnpackedStretch* target, const std::byte* blocks, std::int64_t count) {
  using Own = PanelBlock<index>;
  Own block{reinterpret_cast<const std::uint8_t*>(blocks)};
  for (; count > 0; count -= Own::stretches, block.data += Own::size, target += Own::stretches) {
    TENON_EACH(part, Own::stretches, {
      block.fetch_ahead(part, 4096);
      for (int v = 0; v < panel_vectors; ++v) {
        TENON_EACH(quad, stretch / 4, {
          const Bytes codes = block.template codes<(part * stretch) + (4 * quad)>(v);
          Store(splits ? half_of(codes, 0) : codes, bytes,
                &target[part].planes[0][quad][4 * lanes * v]);
          if (splits) Store(half_of(codes, 1), bytes, &target[part].planes[1][quad][4 * lanes * v]);
        });
        TENON_EACH(half, Own::layout.groups(), {
          constexpr int group = (part * Own::layout.groups()) + half;
          const Floats scale = block.template scale<group>(v);
          Store(scale, floats, &target[part].scales[half][lanes * v]);
          Store(block.template minimum<group>(v, scale), floats,
                &target[part].minimums[half][lanes * v]);
        });
      }
    });
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
