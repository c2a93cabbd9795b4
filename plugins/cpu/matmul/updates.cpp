// The register tiles of matrix products, and the loops that cover a block with them.
#include "matmul/updates.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "copy/axes.hpp"
#include "copy/streaming.hpp"

#define HWY_TARGET_INCLUDE "matmul/updates.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "matmul/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Fetches evenly spaced lines into the second-level cache. They may lie outside any tensor.
struct Prefetcher {
  Prefetcher(const std::byte* base, std::int64_t offset, std::int64_t spacing)
      : address(reinterpret_cast<std::uintptr_t>(base) + offset), step(spacing) {}

  TENON_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += step;
  }

  std::uintptr_t address;
  std::int64_t step;
};

/// The updates for elements of one or two `parts`, and right lines whose parts are `Stored`.
template <class Lane, int parts, class Stored = Lane>
class Tiles {
  template <class, int, class>
  friend class Tiles;

  static constexpr bool is_narrow = !std::is_same_v<Lane, Stored>;
  static constexpr bool widens =
      TENON_IS_FULL_TARGET && std::is_same_v<Stored, float> && parts == 1;
  using D = hn::ScalableTag<Lane>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  static constexpr std::int64_t element_size = sizeof(Lane) * parts;
  static constexpr std::int64_t vector_size = sizeof(Lane) * lanes;

  /// Integer products are too slow to gain from many rows.
  static constexpr int tile_rows = std::is_integral_v<Lane> ? 2 : real_tile_rows / parts;
  static constexpr std::int64_t tile_size = tile_vectors * vector_size;

  /// Computes `panels` tiles side by side, from a row and a panel on.
  using Strip = void (*)(const Update&, std::int64_t row, std::int64_t first, std::int64_t panels,
                         std::size_t last);

  /// The steps in depth that use up a cache line of each left row.
  static constexpr std::int64_t stage = line_size / element_size;

  static TENON_INLINE void fetch_results(const std::byte* result, int rows, std::int64_t stride) {
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      for (std::int64_t end = tile_size; end > 0; end -= line_size) {
        __builtin_prefetch(result + (i * stride) + end - 1);
      }
    }
  }

  /// Fetches the next strip, a line of every row at a time. Enough tiles take a row each instead,
  /// which spreads the traffic.
  static TENON_INLINE void fetch_next_strip(const Lines& left, std::int64_t row,
                                            std::int64_t spacing) {
    Prefetcher ahead(left.data, (tile_rows + row) * left.line_stride, spacing);
    TENON_UNROLL for (int i = 0; i < tile_rows; ++i) ahead.advance();
  }

  /// A strip's part of the upcoming memory. Tiles share that by their rows, so that it arrives at
  /// an even pace.
  struct Share {
    TENON_INLINE Share(const Update& update, std::int64_t row, int rows, std::int64_t panels) {
      if (update.upcoming.empty() || update.depth < stage) return;
      const auto real = [](std::int64_t count) { return static_cast<float>(count); };
      const float of_row = real(std::ssize(update.upcoming)) / real(update.rows);
      const float of_tile = of_row * real(rows) / real(panels);
      const auto of_stage = static_cast<std::int64_t>(of_tile / real(update.depth / stage));
      start = static_cast<std::int64_t>(of_row * real(row));
      tile_stride = static_cast<std::int64_t>(of_tile);
      step = std::min(of_stage + 1, line_size);
      steps_in_stage = std::min(divide_up(of_stage, line_size), stage);
    }

    std::int64_t start = 0;
    std::int64_t tile_stride = 0;
    std::int64_t step = 0;
    std::int64_t steps_in_stage = 0;
  };

  /// The first `count` lanes of a run of the right side, and zeros.
  template <class R>
  static TENON_INLINE R load_right_start(const std::byte* source, std::size_t count) {
    if constexpr (is_narrow) {
      std::array<Stored, sizeof(R) / sizeof(Lane)> whole{};
      std::memcpy(whole.data(), source, count * sizeof(Stored));
      return R::template widen<Stored>(reinterpret_cast<const std::byte*>(whole.data()));
    } else {
      return R::load_start(source, count);
    }
  }

  template <class R>
  static TENON_INLINE R load_right(const std::byte* source, std::size_t last = lanes) {
    if constexpr (!is_narrow) {
      return R::load(source, last);
    } else if (last < lanes) {
      return load_right_start<R>(source, (sizeof(R) / sizeof(Lane)) - lanes + last);
    } else {
      return R::template widen<Stored>(source);
    }
  }

  template <bool paired, class R, int rows>
  static TENON_INLINE void add_terms(RegisterTile<R, rows, parts>& tile, Lines& left, Lines& right,
                                     std::size_t last) {
    if constexpr (paired) {
      tile.add([&](int /*i*/) HWY_ATTR { return R::load(left.data, last); },
               R::load(right.data, last));
    } else {
      tile.add([&](int i) { return left.data + (i * left.line_stride); },
               load_right<R>(right.data, R::is_partial ? last : lanes));
    }
    left.data += left.depth_stride;
    right.data += right.depth_stride;
  }

  template <int rows, int vectors, bool partial, bool paired>
  static void strip(const Update& update, std::int64_t row, std::int64_t first, std::int64_t panels,
                    std::size_t last) {
    using R = Run<D, vectors, partial>;
    const Share share(update, row, rows, panels);
    const bool fetches_left = !update.repeats_left && rows == tile_rows;
    const bool take_turns = panels >= tile_rows;
    const std::int64_t spacing = take_turns ? 0 : update.left.line_stride;
    for (std::int64_t panel = first; panel < first + panels; ++panel) {
      Lines left = update.left;
      Lines right = update.right;
      left.data += paired ? panel * left.panel_stride : row * left.line_stride;
      right.data += panel * right.panel_stride;

      RegisterTile<R, rows, parts> tile;
      tile.clear();
      std::int64_t depth = update.depth;
      if (rows > 1 && !partial && depth >= 16) {
        fetch_results(update.result + (row * update.result_stride) + (panel * tile_size), rows,
                      update.result_stride);
        const std::int64_t turn = take_turns ? panel % tile_rows : 0;
        Prefetcher right_ahead(update.upcoming.data(), share.start + (panel * share.tile_stride),
                               share.step);
        for (; depth >= stage; depth -= stage) {
          if (fetches_left) fetch_next_strip(left, turn, spacing);
          for (std::int64_t i = 0; i < share.steps_in_stage; ++i) right_ahead.advance();
          // GCC unrolls a whole loop early, and then spills sums. Part of one it unrolls late.
#pragma GCC unroll 2
          for (int k = 0; k < stage; ++k) add_terms<paired>(tile, left, right, last);
        }
      }
      for (; depth > 0; --depth) add_terms<paired>(tile, left, right, last);

      store(update, tile, row, panel, last);
    }
  }

  template <class R, int rows>
  static TENON_INLINE void store(const Update& update, const RegisterTile<R, rows, parts>& tile,
                                 std::int64_t row, std::int64_t panel, std::size_t last) {
    const Scaling<parts, Lane> scaling(update.alpha, update.beta);
    const std::int64_t result_stride = update.result_stride;
    const std::int64_t addend_stride = update.addend_stride;
    std::byte* const result = update.result + (row * result_stride) + (panel * tile_size);
    const std::byte* const addend = addend_at(update, row, panel * tile_size);
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      scaling.store(tile.sums[i].joined(update.conjugate_left, update.conjugate_right),
                    result + (i * result_stride),
                    addend != nullptr ? addend + (i * addend_stride) : nullptr, last);
    }
  }

  /// All rows of several panels at a time. One alone would wait on its few sums, and memory comes
  /// faster from several places at once. Returns the first panel that is left.
  template <int rows, int ways>
  static std::int64_t thin_strip(const Update& update, std::int64_t first, std::int64_t end) {
    using R = Run<D, tile_vectors>;
    const std::int64_t turns = (end - first) / ways;
    // Panels that lie one after another are read as long runs. Others share their cache lines.
    const bool has_runs = update.right.panel_stride > update.right.depth_stride;
    const std::int64_t apart = has_runs ? turns : 1;
    const std::int64_t bytes_apart = apart * update.right.panel_stride;
    const bool has_long_lines = update.right.depth_stride > 512;
    const std::uintptr_t ahead = has_runs || has_long_lines ? 384 : 1536;
    for (std::int64_t turn = 0; turn < turns; ++turn) {
      const std::int64_t panel = first + (has_runs ? turn : turn * ways);
      RegisterTile<R, rows, parts> tiles[ways];
      TENON_UNROLL for (auto& tile : tiles) tile.clear();
      const std::byte* left = update.left.data;
      const std::byte* right = update.right.data + (panel * update.right.panel_stride);
      for (std::int64_t depth = update.depth; depth > 0; --depth) {
        TENON_UNROLL for (int k = 0; k < ways; ++k) {
          const std::byte* const own = right + (k * bytes_apart);
          __builtin_prefetch(
              reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(own) + ahead));
          tiles[k].add([&](int i) { return left + (i * update.left.line_stride); },
                       load_right<R>(own));
        }
        left += update.left.depth_stride;
        right += update.right.depth_stride;
      }
      TENON_UNROLL for (int k = 0; k < ways; ++k)
          store(update, tiles[k], 0, panel + (k * apart), lanes);
    }
    return first + (turns * ways);
  }

  /// Returns how many panels it has done.
  static std::int64_t add_thin(const Update& update, std::int64_t panels) {
    if constexpr (std::is_same_v<Lane, float> && parts == 1 && TENON_IS_FULL_TARGET) {
      static_assert(most_thin_rows == 3);
      if (update.paired || panels < 2) return 0;
      if (update.rows == 1)
        return thin_strip<1, 2>(update, thin_strip<1, 4>(update, 0, panels), panels);
      if (update.rows == 2) return thin_strip<2, 2>(update, 0, panels);
      if (update.rows == 3) return thin_strip<3, 2>(update, 0, panels);
    }
    return 0;
  }

  static TENON_INLINE const std::byte* addend_at(const Update& update, std::int64_t row,
                                                 std::int64_t bytes) {
    return update.addend != nullptr ? update.addend + (row * update.addend_stride) + bytes
                                    : nullptr;
  }

  /// The strip of whole tiles, and those for what is left of a row, by its number of vectors.
  template <int rows, bool paired>
  static constexpr auto strips = []<int... i>(std::integer_sequence<int, i...>) {
    constexpr int unit = lanes == 1 ? parts : 1;
    return std::array<Strip, tile_vectors + 1>{
        strip<rows, tile_vectors, false, paired>,
        strip<rows, ((i / unit) + 1) * unit, (lanes > parts), paired>...};
  }(std::make_integer_sequence<int, tile_vectors>{});

  static void outer(const Update& update) {
    if constexpr (widens) {
      if (update.narrow_right == DType::float16)
        return Tiles<float, 1, hwy::float16_t>::outer(update);
      if (update.narrow_right == DType::bfloat16)
        return Tiles<float, 1, hwy::bfloat16_t>::outer(update);
    }
    static constexpr auto table = []<int... i>(std::integer_sequence<int, i...>) {
      return std::array{strips<1, !is_narrow>, strips<i + 1, false>...};
    }(std::make_integer_sequence<int, tile_rows>{});
    const std::int64_t panels = update.columns * element_size / tile_size;
    const std::int64_t rest = update.columns * parts % (tile_vectors * lanes);
    const std::int64_t vectors = (rest + lanes - 1) / lanes;
    const auto last = static_cast<std::size_t>(rest - ((vectors - 1) * lanes));
    const std::int64_t done = add_thin(update, panels);
    for (std::int64_t row = 0, rows = 0; row < update.rows; row += rows) {
      rows = next_strip_rows(update.rows - row, tile_rows);
      const auto& choices = table[update.paired ? 0 : rows];
      if (panels > done) choices[0](update, row, done, panels - done, lanes);
      if (rest > 0) choices[vectors](update, row, panels, 1, last);
    }
  }

  /// The dot products of `rows` left lines with one right line.
  template <int rows>
  static TENON_INLINE void dots(const Update& update, const std::byte* left, std::int64_t row,
                                std::int64_t column) {
    using R = Run<D, 2>;
    const std::byte* const right = update.right.data + (column * update.right.line_stride);
    const std::int64_t line_stride = update.left.line_stride;
    const std::int64_t bytes = update.depth * element_size;
    constexpr std::int64_t narrowing = is_narrow ? 2 : 1;
    Sums<R, parts> sums[rows];
    TENON_UNROLL for (int i = 0; i < rows; ++i) sums[i].clear();
    std::int64_t at = 0;
    for (; at + (2 * vector_size) <= bytes; at += 2 * vector_size) {
      const R split = load_right<R>(right + (at / narrowing));
      TENON_UNROLL for (int i = 0; i < rows; ++i) {
        sums[i].add(split, R::load(left + (i * line_stride) + at));
      }
    }
    if (const auto rest = static_cast<std::size_t>(bytes - at) / sizeof(Lane); rest > 0) {
      const R split = load_right_start<R>(right + (at / narrowing), rest);
      TENON_UNROLL for (int i = 0; i < rows; ++i) {
        sums[i].add(split, R::load_start(left + (i * line_stride) + at, rest));
      }
    }
    const Scaling<parts, Lane> scaling(update.alpha, update.beta);
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      const R sum = sums[i].joined(update.conjugate_right, update.conjugate_left);
      scaling.store(sum.template total<parts>(),
                    update.result + ((row + i) * update.result_stride) + (column * element_size),
                    addend_at(update, row + i, column * element_size));
    }
  }

  static void inner(const Update& update) {
    if constexpr (widens) {
      if (update.narrow_right == DType::float16)
        return Tiles<float, 1, hwy::float16_t>::inner(update);
      if (update.narrow_right == DType::bfloat16)
        return Tiles<float, 1, hwy::bfloat16_t>::inner(update);
    }
    constexpr int group = std::is_integral_v<Lane> ? 1 : 4 / parts;
    for (std::int64_t row = 0, rows = 0; row < update.rows; row += rows) {
      rows = update.rows - row >= group ? group : 1;
      for (std::int64_t column = 0; column < update.columns; ++column) {
        const std::byte* left =
            update.left.data + ((update.paired ? column : row) * update.left.line_stride);
        if (rows == 1) {
          dots<1>(update, left, row, column);
        } else {
          dots<group>(update, left, row, column);
        }
      }
    }
  }

  static void pack(std::byte* target, const Lines& source, std::int64_t panels,
                   std::int64_t depth) {
    using R = Run<D, tile_vectors>;
    // A few rows at a time are long runs to read, and short ones to write.
    constexpr std::int64_t band = 8;
    const std::int64_t step = source.depth_stride;
    for (std::int64_t start = 0; start < depth; start += band) {
      const std::int64_t count = std::min(band, depth - start);
      for (std::int64_t panel = 0; panel < panels; ++panel) {
        const std::byte* from = source.data + (start * step) + (panel * tile_size);
        std::byte* to = target + (((panel * depth) + start) * tile_size);
        Prefetcher ahead(from, band * step, step);
        for (std::int64_t k = 0; k < count; ++k) {
          ahead.advance();
          R::load(from + (k * step)).store(to + (k * tile_size));
        }
      }
    }
  }

  static void add(std::byte* totals, const std::byte* terms, std::int64_t count) {
    auto* const to = reinterpret_cast<Lane*>(totals);
    const auto* const from = reinterpret_cast<const Lane*>(terms);
    std::int64_t i = 0;
    for (; i + lanes <= count * parts; i += lanes) {
      hn::StoreU(hn::Add(hn::LoadU(D(), to + i), hn::LoadU(D(), from + i)), D(), to + i);
    }
    for (; i < count * parts; ++i) to[i] += from[i];
  }

 public:
  static constexpr Updates updates{.outer = outer,
                                   .inner = inner,
                                   .pack = pack,
                                   .add = add,
                                   .tile_rows = tile_rows,
                                   .tile_columns = tile_size / element_size,
                                   .vector_size = vector_size,
                                   .widens = widens};
};

const Updates& find_updates(DType working) {
  switch (working) {
    case DType::uint32: return Tiles<std::uint32_t, 1>::updates;
    case DType::uint64: return Tiles<std::uint64_t, 1>::updates;
    case DType::float32: return Tiles<float, 1>::updates;
    case DType::float64: return Tiles<double, 1>::updates;
    case DType::complex64: return Tiles<float, 2>::updates;
    default: return Tiles<double, 2>::updates;
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const tenon::cpu::Updates& tenon::cpu::updates_for(Target target, DType working) {
  return TENON_FOR_TARGET(target, find_updates)(working);
}
#endif
