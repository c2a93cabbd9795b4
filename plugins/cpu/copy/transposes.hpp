// Transposes in registers. blocks.cpp includes it once for each target.
//
// Each function fills a matrix whose rows are contiguous from one whose columns are: column `c`
// starts at `source + offsets[c]`.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Elements have no alignment here, so they are loaded and stored as bytes.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const std::byte* source) {
  const hn::Repartition<std::uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(source)));
}

/// Stores each 16-byte block of `v`, `stride` bytes after the one before.
template <class D>
HWY_INLINE void store_blocks(D /*d*/, hn::Vec<D> v, std::byte* target, std::int64_t stride) {
  const hn::Repartition<std::uint8_t, D> bytes;
  constexpr std::int64_t blocks = hn::MaxLanes(decltype(bytes)()) / 16;
  if constexpr (blocks <= 1) {
    hn::StoreU(hn::BitCast(bytes, v), bytes, reinterpret_cast<std::uint8_t*>(target));
  } else {
    const hn::Half<D> half;
    store_blocks(half, hn::LowerHalf(half, v), target, stride);
    store_blocks(half, hn::UpperHalf(half, v), target + (blocks / 2 * stride), stride);
  }
}

/// Transposes the square that each 16-byte block of the vectors forms with its peers. Zipping the
/// first half of the vectors with the second rotates the bits of every element's index by one.
template <std::size_t rounds, class D, class V, std::size_t... i>
HWY_INLINE void transpose_squares(D d, V (&v)[sizeof...(i)], std::index_sequence<i...> all) {
  if constexpr (rounds > 0) {
    constexpr std::size_t half = sizeof...(i) / 2;
    const V zipped[] = {(i % 2 == 0 ? hn::InterleaveLower(d, v[i / 2], v[half + (i / 2)])
                                    : hn::InterleaveUpper(d, v[i / 2], v[half + (i / 2)]))...};
    ((v[i] = zipped[i]), ...);
    transpose_squares<rounds - 1>(d, v, all);
  }
}

/// Transposes as many columns as there are `i`.
template <class D, std::size_t... i>
HWY_INLINE void transpose_strip(D d, std::byte* target, std::int64_t stride,
                                const std::byte* source, auto offsets, std::int64_t first,
                                std::int64_t rows, std::index_sequence<i...> all) {
  constexpr std::int64_t size = sizeof(hn::TFromD<D>);
  constexpr std::int64_t height = hn::MaxLanes(D());
  constexpr std::int64_t width = sizeof...(i);
  const std::byte* const columns[] = {source + offsets[first + std::int64_t{i}]...};
  for (std::int64_t next = 0; next < rows; next += height) {
    const std::int64_t row = std::min(next, rows - height);
    hn::Vec<D> v[] = {load(d, columns[i] + (row * size))...};
    transpose_squares<std::countr_zero(sizeof...(i))>(d, v, all);
    std::byte* const corner = target + (row * stride) + (first * size);
    (store_blocks(d, v[i], corner + (std::int64_t{i} * stride), width * stride), ...);
  }
}

/// Uses the widest vector that fits the matrix, and returns whether any does. At the edges, the
/// last vectors overlap those before them.
template <class D>
bool transpose(D d, std::byte* target, std::int64_t stride, const std::byte* source, auto offsets,
               std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t height = hn::MaxLanes(D());
  constexpr std::int64_t width = std::min<std::int64_t>(height, 16 / sizeof(hn::TFromD<D>));
  if (rows >= height && columns >= width) {
    for (std::int64_t next = 0; next < columns; next += width) {
      transpose_strip(d, target, stride, source, offsets, std::min(next, columns - width), rows,
                      std::make_index_sequence<width>{});
    }
    return true;
  }
  if constexpr (height > 4) {
    return transpose(hn::Half<D>(), target, stride, source, offsets, rows, columns);
  }
  return false;
}

/// For two to four columns, where the target has no gaps: planes become pixels.
template <class D>
bool interleave(D d, std::byte* target, const std::byte* source, auto offsets, std::int64_t rows,
                std::int64_t columns) {
  using Lane = hn::TFromD<D>;
  constexpr std::int64_t size = sizeof(Lane);
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  if (columns < 2 || columns > 4 || rows < lanes) return false;
  const std::byte* const planes[] = {source + offsets[0], source + offsets[1],
                                     source + offsets[columns - 2], source + offsets[columns - 1]};
  for (std::int64_t next = 0; next < rows; next += lanes) {
    const std::int64_t start = std::min(next, rows - lanes) * size;
    auto* const pixels = reinterpret_cast<Lane*>(target + (start * columns));
    const auto first = load(d, planes[0] + start);
    const auto second = load(d, planes[1] + start);
    const auto last = load(d, planes[3] + start);
    if (columns == 2) {
      hn::StoreInterleaved2(first, last, d, pixels);
    } else if (columns == 3) {
      hn::StoreInterleaved3(first, second, last, d, pixels);
    } else {
      hn::StoreInterleaved4(first, second, load(d, planes[2] + start), last, d, pixels);
    }
  }
  return true;
}

/// For two to four rows, where the source has no gaps: pixels become planes.
template <class D>
bool deinterleave(D d, std::byte* target, std::int64_t stride, const std::byte* source,
                  std::int64_t rows, std::int64_t columns) {
  using Lane = hn::TFromD<D>;
  constexpr std::int64_t size = sizeof(Lane);
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  if (rows < 2 || rows > 4 || columns < lanes) return false;
  for (std::int64_t next = 0; next < columns; next += lanes) {
    const std::int64_t start = std::min(next, columns - lanes) * size;
    const auto* const pixels = reinterpret_cast<const Lane*>(source + (start * rows));
    const auto store = [&](hn::Vec<D> v, std::int64_t row) HWY_ATTR {
      hn::StoreU(v, d, reinterpret_cast<Lane*>(target + (row * stride) + start));
    };
    hn::Vec<D> v[4];
    if (rows == 2) {
      hn::LoadInterleaved2(d, pixels, v[0], v[1]);
    } else if (rows == 3) {
      hn::LoadInterleaved3(d, pixels, v[0], v[1], v[2]);
      store(v[2], 2);
    } else {
      hn::LoadInterleaved4(d, pixels, v[0], v[1], v[2], v[3]);
      store(v[2], 2);
      store(v[3], 3);
    }
    store(v[0], 0);
    store(v[1], 1);
  }
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
