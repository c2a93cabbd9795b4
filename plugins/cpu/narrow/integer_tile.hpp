// The tile of products with 8-bit activations. It is included once for each full target, after
// unpacking.hpp.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int integer_tile_rows = HWY_TARGET == HWY_AVX3 ? 8 : 4;

/// Codes that are too wide for the products go in two planes of four bits.
template <class Dots>
constexpr bool splits(int bits) {
  return bits > Dots::widest_code;
}

/// Sets the `starts` of a stretch, and gives the sum of each group's codes.
template <class Dots, int bits, int group>
TENON_INLINE std::array<int, 2> prepare(RoundedStretch& x) {
  constexpr int middle = splits<Dots>(bits) ? 8 : 1 << (bits - 1);
  constexpr hn::Full128<std::int16_t> pairs;
  std::array<int, 2> totals{};
  TENON_UNROLL for (int half = 0; half < stretch / group; ++half) {
    auto sums = Zero(pairs);
    TENON_UNROLL for (int i = half * group; i < (half + 1) * group; i += 8) {
      sums = Add(sums, PromoteTo(pairs, LoadU(hn::Full64<std::int8_t>(), x.codes + i)));
    }
    alignas(16) std::int16_t own[8];
    Store(sums, pairs, own);
    const int first = own[0] + own[1] + own[4] + own[5];
    const int second = own[2] + own[3] + own[6] + own[7];
    x.starts[half] = Dots::start(-middle * first, -middle * second);
    totals[half] = first + second;
  }
  return totals;
}

template <class Dots, int bits, int group>
void round_row(RoundedStretch* target, std::int64_t step, const float* x, std::int64_t count) {
  for (; count > 0; --count, x += stretch, target += step) {
    // As integers, magnitudes keep their order, and NaN is the largest.
    Ints largest = Zero(ints);
    TENON_UNROLL for (int i = 0; i < stretch; i += lanes) largest =
        Max(largest, BitCast(ints, Abs(LoadU(floats, x + i))));
    const float peak = std::bit_cast<float>(GetLane(MaxOfLanes(ints, largest)));
    const float scale = std::isfinite(peak) ? peak / 127 : NAN;
    const Floats divisor = Set(floats, scale == 0 ? 1 : scale);
    constexpr hn::Rebind<std::int8_t, decltype(ints)> narrow;
    TENON_UNROLL for (int i = 0; i < stretch; i += lanes) {
      const Ints whole = Max(NearestInt(Div(LoadU(floats, x + i), divisor)), Set(ints, -127));
      StoreU(DemoteTo(narrow, whole), narrow, target->codes + i);
    }
    const std::array totals = prepare<Dots, bits, group>(*target);
    target->scale = scale;
    for (int half = 0; half < 2; ++half) target->totals[half] = static_cast<float>(totals[half]);
  }
}

/// Four bytes in every lane. As a float's they need no arithmetic unit on AMD's processors.
TENON_INLINE Ints repeated(const void* four) {
  float bits;
  std::memcpy(&bits, four, sizeof(bits));
  return BitCast(ints, Set(floats, bits));
}

/// The sums of one group's products, for `rows` rows of activations.
template <class Dots, int rows, int group, bool has_planes>
struct GroupSums {
  Ints sums[rows][panel_vectors];

  /// `codes.operator()<quad>(plane, vector)` gives the weights.
  template <int half>
  TENON_INLINE void compute(const RoundedStretch* x, const auto& codes) {
    TENON_EACH(plane, has_planes ? 2 : 1, {
      Ints partial[rows][panel_vectors];
      TENON_UNROLL for (int i = 0; i < rows; ++i) {
        TENON_UNROLL for (Ints& own : partial[i]) own =
            plane == 0 ? repeated(&x[i].starts[half]) : Zero(ints);
      }
      TENON_EACH(step, group / 4, {
        constexpr int quad = (half * group / 4) + step;
        Bytes weights[panel_vectors];
        TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) weights[v] =
            codes.template operator()<quad>(plane, v);
        TENON_UNROLL for (int i = 0; i < rows; ++i) {
          const Ints four = repeated(x[i].codes + (4 * quad));
          TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) partial[i][v] =
              Dots::add(partial[i][v], weights[v], four);
        }
      });
      TENON_UNROLL for (int i = 0; i < rows; ++i) {
        TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) {
          const Ints total =
              Dots::template total<(has_planes && plane == 0 ? 16 : 1)>(partial[i][v]);
          sums[i][v] = plane == 0 ? total : Add(sums[i][v], total);
        }
      }
      // The next plane reads the activations again, as there are no registers to keep them in.
      if constexpr (has_planes && rows > 1) asm volatile("" : "+r"(x));
    });
  }

  template <int half>
  TENON_INLINE void compute(const RoundedStretch* x, const UnpackedStretch& weights) {
    compute<half>(x, [&]<int quad>(int plane, int v) TENON_INLINE_LAMBDA {
      return Load(bytes, &weights.planes[plane][quad][4 * lanes * v]);
    });
  }
};

template <bool has_minimum>
TENON_INLINE Floats add_group(Floats total, Ints sums, const RoundedStretch& x, int half,
                              Floats scale, Floats minimum) {
  Floats own = Mul(ConvertTo(floats, sums), scale);
  if constexpr (has_minimum) own = NegMulAdd(minimum, Set(floats, x.totals[half]), own);
  return MulAdd(own, Set(floats, x.scale), total);
}

template <class Dots, int group, bool has_planes, bool has_minimum>
void scaled_tile(float* sums, const RoundedStretch* x, const UnpackedStretch* weights,
                 std::int64_t count) {
  for (; count > 0; --count, ++weights, x += integer_tile_rows) {
    TENON_EACH(half, stretch / group, {
      GroupSums<Dots, integer_tile_rows, group, has_planes> tile;
      tile.template compute<half>(x, *weights);
      TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        const Floats scale = Load(floats, &weights->scales[half][lanes * v]);
        const Floats minimum = Load(floats, &weights->minimums[half][lanes * v]);
        TENON_UNROLL for (int i = 0; i < integer_tile_rows; ++i) {
          float* const own = sums + (i * panel_rows) + (v * lanes);
          Store(add_group<has_minimum>(Load(floats, own), tile.sums[i][v], x[i], half, scale,
                                       minimum),
                floats, own);
        }
      }
    });
  }
}

template <class Dots>
void exact_tile(std::int32_t* sums, const RoundedStretch* x, const UnpackedStretch* weights,
                std::int64_t count) {
  for (; count > 0; --count, ++weights, x += integer_tile_rows) {
    GroupSums<Dots, integer_tile_rows, stretch, splits<Dots>(8)> tile;
    tile.template compute<0>(x, *weights);
    TENON_UNROLL for (int i = 0; i < integer_tile_rows; ++i) {
      TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        std::int32_t* const own = sums + (i * panel_rows) + (v * lanes);
        Store(Add(Load(ints, own), tile.sums[i][v]), ints, own);
      }
    }
  }
}

/// Adds the products of one block of a panel with one row.
template <int index>
TENON_INLINE void add_block(float* sums, const RoundedStretch* x, PanelBlock<index> block) {
  using Own = PanelBlock<index>;
  constexpr bool has_planes = splits<PlainDots>(Own::bits);
  Floats totals[panel_vectors];
  TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) totals[v] = Load(floats, sums + (v * lanes));
  TENON_EACH(part, Own::stretches, {
    block.fetch_ahead(part, std::max(512, Own::size));
    TENON_EACH(half, Own::layout.groups(), {
      GroupSums<PlainDots, 1, Own::layout.group, has_planes> row;
      row.template compute<half>(x + part, [&]<int quad>(int plane, int v) TENON_INLINE_LAMBDA {
        const Bytes codes = block.template codes<(part * stretch) + (4 * quad)>(v);
        return has_planes ? half_of(codes, plane) : codes;
      });
      constexpr int group = (part * Own::layout.groups()) + half;
      TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        const Floats scale = block.template scale<group>(v);
        totals[v] =
            add_group<Own::layout.has_minimum>(totals[v], row.sums[0][v], x[part], half, scale,
                                               block.template minimum<group>(v, scale));
      }
      // Loading again is cheaper than the spills that come of keeping what later parts share.
      asm volatile("" : "+r"(block.data), "+r"(x));
    });
  });
  TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) Store(totals[v], floats, sums + (v * lanes));
}

/// One row waits for memory, so it has no use for `FusedDots`.
template <int index>
void scaled_row(float* sums, const RoundedStretch* x, const std::byte* blocks, std::int64_t count,
                std::int64_t panels, std::int64_t apart) {
  using Own = PanelBlock<index>;
  for (; count > 0; count -= Own::stretches, blocks += Own::size, x += Own::stretches) {
    for (std::int64_t i = 0; i < panels; ++i) {
      add_block<index>(sums + (i * panel_rows), x,
                       {reinterpret_cast<const std::uint8_t*>(blocks + (i * apart))});
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
