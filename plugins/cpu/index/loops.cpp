// The inner loops of gathers and scatters. Memory bounds them, so they have only one target.
#include "index/loops.hpp"

#include <cstdlib>
#include <cstring>
#include <tenon/cast.hpp>

namespace tenon::cpu {
namespace {

/// How many steps ahead the table is prefetched. The processor cannot foresee where indices lead.
constexpr std::int64_t ahead = 16;
/// The bytes of a table's axis up to which prefetching costs more than it saves.
constexpr std::int64_t cached_bytes = 8 << 20;

/// Calls `row(dense, entry)` where the columns are consecutive on both sides and share an index.
template <class Row>
[[gnu::noinline]] void by_rows(const IndexPlane& shared, const Row row) {
  // A store of bytes could change the original, which would then be read anew each time.
  const IndexPlane plane = shared;
  const IndexAxis& rows = plane.rows;
  const auto entry = [&](std::int64_t i) {
    return plane.entry(plane.table + (i * rows.table), plane.indices[i * rows.index]);
  };
  std::int64_t i = 0;
  if (plane.columns.count * plane.columns.dense > 64) {
    for (; i + ahead < rows.count; ++i) {
      __builtin_prefetch(entry(i + ahead));
      row(plane.dense + (i * rows.dense), entry(i));
    }
  }
  for (; i < rows.count; ++i) row(plane.dense + (i * rows.dense), entry(i));
}

bool is_cached(const IndexPlane& plane) {
  return plane.length * std::abs(plane.stride) <= cached_bytes;
}

/// In a `plain` plane the indexed axis is the innermost, cached, and consecutive in all three
/// tensors.
template <class Action, bool plain>
void by_elements(const IndexPlane& shared) {
  IndexPlane plane = shared;
  if constexpr (plain) {
    plane.columns = {plane.columns.count, Action::size, 0, 1};
    plane.stride = Action::size;
  }
  const IndexAxis& rows = plane.rows;
  const IndexAxis& columns = plane.columns;
  const bool prefetches = !plain && !is_cached(plane);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::byte* const dense = plane.dense + (row * rows.dense);
    std::byte* const table = plane.table + (row * rows.table);
    const std::int64_t* const indices = plane.indices + (row * rows.index);
    const auto entry = [&](std::int64_t i) {
      return plane.entry(table + (i * columns.table), indices[i * columns.index]);
    };
    std::int64_t i = 0;
    for (; prefetches && i + (2 * ahead) < columns.count; ++i) {
      __builtin_prefetch(entry(i + (2 * ahead)));
      Action::one(dense + (i * columns.dense), entry(i));
    }
#pragma GCC unroll 4
    for (; i < columns.count; ++i) Action::one(dense + (i * columns.dense), entry(i));
  }
}

template <class Action>
void loop(const IndexPlane& plane) {
  const auto& [count, dense, table, index] = plane.columns;
  if (dense == Action::size && table == Action::size && index == 0) {
    Action::rows(plane, count * Action::size);
  } else if (dense == Action::size && table == 0 && index == 1 && plane.stride == Action::size &&
             is_cached(plane)) {
    by_elements<Action, true>(plane);
  } else {
    by_elements<Action, false>(plane);
  }
}

// An action has an element `size`, and does its work on `one` element or on a plane's `rows`.

template <bool gathers>
struct MoveRows {
  static void move(std::byte* dense, std::byte* entry, std::int64_t bytes) {
    std::memcpy(gathers ? dense : entry, gathers ? entry : dense, bytes);
  }

  /// A short row is two pieces, which may overlap, and needs no call.
  template <std::int64_t piece = 2>
  static void rows(const IndexPlane& plane, std::int64_t bytes) {
    if constexpr (piece <= 32) {
      if (bytes < piece || bytes > 2 * piece) return rows<2 * piece>(plane, bytes);
      by_rows(plane, [last = bytes - piece](std::byte* dense, std::byte* entry) {
        move(dense, entry, piece);
        move(dense + last, entry + last, piece);
      });
    } else if (gathers && plane.stream != nullptr && bytes >= 512) {
      by_rows(plane, [=, stream = plane.stream](std::byte* dense, const std::byte* entry) {
        stream(dense, entry, bytes);
      });
    } else {
      by_rows(plane, [=](std::byte* dense, std::byte* entry) { move(dense, entry, bytes); });
    }
  }
};

template <bool gathers, std::int64_t bytes>
struct Move : MoveRows<gathers> {
  static constexpr std::int64_t size = bytes;

  static void one(std::byte* dense, std::byte* entry) { Move::move(dense, entry, size); }
};

/// A bool, whose sum is "or".
struct Or {
  std::uint8_t value;
};

/// An element is `parts` of T.
template <class T, std::int64_t parts = 1>
struct Add {
  static constexpr std::int64_t size = parts * sizeof(T);

  static T sum(T a, T b) {
    if constexpr (std::is_same_v<T, Or>) {
      return {static_cast<std::uint8_t>((a.value | b.value) != 0)};
    } else {
      return static_cast<T>(a + b);
    }
  }

  static void one(const std::byte* dense, std::byte* entry) {
    const auto* terms = reinterpret_cast<const T*>(dense);
    auto* totals = reinterpret_cast<T*>(entry);
    for (std::int64_t i = 0; i < parts; ++i) totals[i] = sum(totals[i], terms[i]);
  }
  static void rows(const IndexPlane& plane, std::int64_t bytes) {
    by_rows(plane, [count = bytes / size * parts](const std::byte* dense, std::byte* entry) {
      const auto* terms = reinterpret_cast<const T*>(dense);
      auto* totals = reinterpret_cast<T*>(entry);
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) totals[i] = sum(totals[i], terms[i]);
    });
  }
};

template <bool gathers>
IndexLoop move_loop(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return loop<Move<gathers, 1>>;
    case 2: return loop<Move<gathers, 2>>;
    case 4: return loop<Move<gathers, 4>>;
    case 8: return loop<Move<gathers, 8>>;
    default: return loop<Move<gathers, 16>>;
  }
}

}  // namespace

IndexLoop gather_loop(DType dtype) { return move_loop<true>(dtype); }

IndexLoop scatter_loop(DType dtype) { return move_loop<false>(dtype); }

IndexLoop scatter_add_loop(DType dtype) {
  switch (dtype) {
    case DType::bool_: return loop<Add<Or>>;
    case DType::int8:
    case DType::uint8: return loop<Add<std::uint8_t>>;
    case DType::int16:
    case DType::uint16: return loop<Add<std::uint16_t>>;
    case DType::int32:
    case DType::uint32: return loop<Add<std::uint32_t>>;
    case DType::int64:
    case DType::uint64: return loop<Add<std::uint64_t>>;
    case DType::float32: return loop<Add<float>>;
    case DType::float64: return loop<Add<double>>;
    case DType::complex64: return loop<Add<float, 2>>;
    default: return loop<Add<double, 2>>;
  }
}

}  // namespace tenon::cpu
