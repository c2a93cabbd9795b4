// The inner loops of gathers and scatters. Memory bounds them, so they have only one target.
#include "index/loops.hpp"

#include <cstring>
#include <tenon/cast.hpp>

namespace tenon::cpu {
namespace {

/// As memcpy, without the cost of a call for rows of a few elements.
void copy_row(std::byte* target, const std::byte* source, std::int64_t bytes) {
  const auto copy_ends = [&](std::int64_t piece) {
    std::memcpy(target, source, piece);
    std::memcpy(target + bytes - piece, source + bytes - piece, piece);
  };
  if (bytes > 64 || bytes < 4) {
    std::memcpy(target, source, bytes);
  } else if (bytes >= 32) {
    copy_ends(32);
  } else if (bytes >= 16) {
    copy_ends(16);
  } else {
    bytes >= 8 ? copy_ends(8) : copy_ends(4);
  }
}

// An action has an element `size`, and does its work on one element or on consecutive ones.

template <std::int64_t bytes>
struct Read {
  static constexpr std::int64_t size = bytes;

  static void one(std::byte* dense, const std::byte* entry) { std::memcpy(dense, entry, size); }
  static void row(const IndexPlane& plane, std::byte* dense, const std::byte* entry) {
    const std::int64_t total = plane.columns.count * size;
    if (plane.stream != nullptr && total >= 512) return plane.stream(dense, entry, total);
    copy_row(dense, entry, total);
  }
};

template <std::int64_t bytes>
struct Write {
  static constexpr std::int64_t size = bytes;

  static void one(const std::byte* dense, std::byte* entry) { std::memcpy(entry, dense, size); }
  static void row(const IndexPlane& plane, const std::byte* dense, std::byte* entry) {
    copy_row(entry, dense, plane.columns.count * size);
  }
};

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
    } else if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<T>(a + b);
    } else {
      return cast<T>(cast<float>(a) + cast<float>(b));
    }
  }

  static void one(const std::byte* dense, std::byte* entry) {
    const auto* terms = reinterpret_cast<const T*>(dense);
    auto* totals = reinterpret_cast<T*>(entry);
    for (std::int64_t i = 0; i < parts; ++i) totals[i] = sum(totals[i], terms[i]);
  }
  static void row(const IndexPlane& plane, const std::byte* dense, std::byte* entry) {
    const std::int64_t count = plane.columns.count * parts;
    const auto* terms = reinterpret_cast<const T*>(dense);
    auto* totals = reinterpret_cast<T*>(entry);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) totals[i] = sum(totals[i], terms[i]);
  }
};

/// For columns that are consecutive on both sides and share an index.
template <class Action>
void by_rows(const IndexPlane& shared) {
  // A store of bytes could change the original, which would then be read anew each time.
  const IndexPlane plane = shared;
  // The processor cannot foresee where the next rows start.
  constexpr std::int64_t ahead = 8;
  const IndexAxis& rows = plane.rows;
  const bool prefetches = plane.columns.count * Action::size > 32;
  const auto entry = [&](std::int64_t row) {
    return plane.entry(plane.table + (row * rows.table), plane.indices[row * rows.index]);
  };
  for (std::int64_t row = 0; row < rows.count; ++row) {
    if (prefetches && row + ahead < rows.count) __builtin_prefetch(entry(row + ahead));
    Action::row(plane, plane.dense + (row * rows.dense), entry(row));
  }
}

/// In a `plain` plane the indexed axis is the innermost, and consecutive in all three tensors.
template <class Action, bool plain>
void by_elements(const IndexPlane& shared) {
  IndexPlane plane = shared;
  if constexpr (plain) {
    plane.columns = {plane.columns.count, Action::size, 0, 1};
    plane.stride = Action::size;
  }
  const IndexAxis& rows = plane.rows;
  const IndexAxis& columns = plane.columns;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::byte* const dense = plane.dense + (row * rows.dense);
    std::byte* const table = plane.table + (row * rows.table);
    const std::int64_t* const indices = plane.indices + (row * rows.index);
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < columns.count; ++i) {
      Action::one(dense + (i * columns.dense),
                  plane.entry(table + (i * columns.table), indices[i * columns.index]));
    }
  }
}

template <class Action>
void loop(const IndexPlane& plane) {
  const auto& [count, dense, table, index] = plane.columns;
  if (dense == Action::size && table == Action::size && index == 0) {
    by_rows<Action>(plane);
  } else if (dense == Action::size && table == 0 && index == 1 && plane.stride == Action::size) {
    by_elements<Action, true>(plane);
  } else {
    by_elements<Action, false>(plane);
  }
}

template <template <std::int64_t> class Move>
IndexLoop move_loop(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return loop<Move<1>>;
    case 2: return loop<Move<2>>;
    case 4: return loop<Move<4>>;
    case 8: return loop<Move<8>>;
    default: return loop<Move<16>>;
  }
}

}  // namespace

IndexLoop gather_loop(DType dtype) { return move_loop<Read>(dtype); }

IndexLoop scatter_loop(DType dtype) { return move_loop<Write>(dtype); }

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
    case DType::float16: return loop<Add<float16>>;
    case DType::bfloat16: return loop<Add<bfloat16>>;
    case DType::float32: return loop<Add<float>>;
    case DType::float64: return loop<Add<double>>;
    case DType::complex64: return loop<Add<float, 2>>;
    default: return loop<Add<double, 2>>;
  }
}

}  // namespace tenon::cpu
