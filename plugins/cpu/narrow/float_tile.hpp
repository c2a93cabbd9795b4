// Widens unpacked weights to float32, for products with activations as they are. It is included
// once for each full target, after unpacking.hpp.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// An 8-bit float in the lowest byte of each lane.
template <Meaning meaning>
TENON_INLINE Floats widen_float8(Ints code) {
  constexpr int digits = meaning == Meaning::e4m3 ? 3 : 2;
  constexpr int bias = meaning == Meaning::e4m3 ? 7 : 15;
  const Ints rest = And(code, Set(ints, 0x7F));
  const Ints placed = hn::ShiftLeft<23 - digits>(rest);
  const Floats subnormal =
      Mul(ConvertTo(floats, rest), Set(floats, encodings::power_of_two(1 - bias - digits)));
  Ints magnitude = IfThenElse(Lt(rest, Set(ints, 1 << digits)), BitCast(ints, subnormal),
                              Add(placed, Set(ints, (127 - bias) << 23)));
  magnitude = IfThenElse(Gt(rest, Set(ints, digits == 3 ? 0x7E : 0x7B)),
                         Or(placed, Set(ints, 0x7F800000)), magnitude);
  return BitCast(floats, Or(magnitude, hn::ShiftLeft<24>(Xor(code, rest))));
}

/// `middle` is zero for 8-bit floats.
template <Meaning meaning, int middle, int group>
struct Widening {
  /// Calls `visit(depth, j, vector, weights)` for each vector of the weights at `depth + j`.
  static TENON_INLINE void for_each(const UnpackedStretch* weights, std::int64_t count,
                                    const auto& visit) {
    for (std::int64_t depth = 0; depth < count * stretch; depth += 4) {
      const UnpackedStretch& own = weights[static_cast<std::uint64_t>(depth) / stretch];
      const std::uint64_t inside = static_cast<std::uint64_t>(depth) % stretch;
      TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        const Bytes four = Load(bytes, &own.planes[0][inside / 4][4 * lanes * v]);
        const Floats scale = Load(floats, &own.scales[inside / group][lanes * v]);
        const Floats minimum = Load(floats, &own.minimums[inside / group][lanes * v]);
        TENON_EACH(j, 4, {
          const Ints code = BitCast(ints, lane_byte<j, false>(four));
          if constexpr (meaning == Meaning::integer) {
            visit(depth, j, v,
                  MulSub(ConvertTo(floats, Sub(code, Set(ints, middle))), scale, minimum));
          } else {
            visit(depth, j, v, widen_float8<meaning>(code));
          }
        });
      }
    }
  }

  static void widen(float* target, const UnpackedStretch* weights, std::int64_t count) {
    for_each(weights, count,
             [&](std::int64_t depth, int j, int v, Floats weight) TENON_INLINE_LAMBDA {
               Store(weight, floats, target + ((depth + j) * panel_rows) + (v * lanes));
             });
  }

  template <int rows>
  static void add_rows(float* sums, const float* x, std::int64_t row_stride,
                       const UnpackedStretch* weights, std::int64_t count) {
    // A single row would wait on its few sums, so it has two of each.
    constexpr int copies = rows == 1 ? 2 : 1;
    Floats totals[rows * copies][panel_vectors];
    TENON_UNROLL for (auto& row : totals) {
      TENON_UNROLL for (Floats& total : row) total = Zero(floats);
    }
    for_each(weights, count,
             [&](std::int64_t depth, int j, int v, Floats weight) TENON_INLINE_LAMBDA {
               TENON_UNROLL for (int i = 0; i < rows; ++i) {
                 Floats& total = totals[i + (j % copies)][v];
                 total = MulAdd(weight, Set(floats, x[(i * row_stride) + depth + j]), total);
               }
             });
    TENON_UNROLL for (int i = 0; i < rows * copies; ++i) {
      TENON_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        float* const own = sums + (i / copies * panel_rows) + (v * lanes);
        Store(Add(Load(floats, own), totals[i][v]), floats, own);
      }
    }
  }
};

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
