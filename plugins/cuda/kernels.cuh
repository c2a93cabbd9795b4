// Prepares the input of NVIDIA's libraries, and finishes their output. It is one source text, which
// sees dialect/math.cuh. Matrices are square, column-major and without padding.

namespace tenon::cuda {

/// Calls `body(i)` for this thread's share of [0, count).
template <class Body>
TENON_DEVICE void for_each_index(int64 count, const Body& body) {
  const int64 step = block_count() * block_size();
  for (int64 i = block_index() * block_size() + thread_index(); i < count; i += step) body(i);
}

template <class T>
TENON_DEVICE T conjugate(T x) {
  return x;
}
template <class T>
TENON_DEVICE complex<T> conjugate(complex<T> z) {
  return conj(z);
}

template <class T>
TENON_DEVICE T real_part(T x) {
  return x;
}
template <class T>
TENON_DEVICE complex<T> real_part(complex<T> z) {
  return z.real();
}

TENON_DEVICE void list_addresses(void** addresses, void* first, int64 bytes, int64 count) {
  for_each_index(count, [&](int64 i) { addresses[i] = static_cast<char*>(first) + i * bytes; });
}

/// Calls `body(element, mirror, on_diagonal, matrix)` for the lower triangles.
template <class T, class Body>
TENON_DEVICE void for_each_lower(void* data, int64 n, int64 count, const Body& body) {
  T* const elements = static_cast<T*>(data);
  for_each_index(count * n * n, [&](int64 i) {
    const int64 line = i / n;
    const int64 matrix = line / n;
    const int64 row = i - line * n;
    const int64 column = line - matrix * n;
    if (row < column) return;
    body(elements[i], elements[(matrix * n + row) * n + column], row == column, matrix);
  });
}

/// NVIDIA's libraries promise nothing for elements that are not finite. So such an element becomes
/// that of the identity, and its matrix is noted.
template <class T>
TENON_DEVICE T screened(T element, bool on_diagonal, int32& not_finite) {
  if (isfinite(element)) return element;
  not_finite = 1;
  return on_diagonal ? T(1) : T(0);
}

/// For `count` elements in matrices of `size` each, which need not be square.
template <class T>
TENON_DEVICE void screen_general(void* data, int64 size, int64 count, int32* not_finite) {
  T* const elements = static_cast<T*>(data);
  for_each_index(count, [&](int64 i) {
    if (!isfinite(elements[i])) elements[i] = screened(elements[i], false, not_finite[i / size]);
  });
}

template <class T>
TENON_DEVICE bool is_safe_divisor(T x) {
  return isfinite(x);
}
/// A complex division adds the parts, or multiples of them.
template <class T>
TENON_DEVICE bool is_safe_divisor(complex<T> z) {
  return isfinite(z.real() * T(4)) && isfinite(z.imag() * T(4));
}

/// Notes the factors with a pivot that has overflowed, or may as it divides. Only those can leave a
/// solution finite and wrong, because any other overflow stays in what is computed from it.
template <class T>
TENON_DEVICE void screen_pivots(void* data, int64 n, int64 count, int32* not_finite) {
  for_each_index(count * n, [&](int64 i) {
    if (!is_safe_divisor(static_cast<T*>(data)[i * n + i % n])) not_finite[i / n] = 1;
  });
}

/// Fills with NaN the solutions whose right sides were not finite, or whose system was not.
template <class T>
TENON_DEVICE void invalidate_solutions(void* data, int64 size, int64 count, int32* of_sides,
                                       int32* of_systems, bool is_one_system) {
  const auto nan = static_cast<decltype(abs(T()))>(gpu::bit_cast<float>(0x7fc00000));
  for_each_index(count, [&](int64 i) {
    if (of_sides[i / size] == 0 && of_systems[is_one_system ? 0 : i / size] == 0) return;
    // The product gives a complex number NaN in both parts.
    static_cast<T*>(data)[i] = T(1) * nan;
  });
}

/// Also makes the diagonals real, and completes the matrices from their lower triangles.
template <class T>
TENON_DEVICE void screen_hermitian(void* data, int64 n, int64 count, int32* not_finite) {
  for_each_lower<T>(data, n, count, [&](T& element, T& mirror, bool on_diagonal, int64 matrix) {
    const T value =
        screened(on_diagonal ? real_part(element) : element, on_diagonal, not_finite[matrix]);
    mirror = conjugate(value);
    element = value;
  });
}

/// Also notes a zero on the diagonal, or makes that ones.
template <class T>
TENON_DEVICE void screen_triangular(void* data, int64 n, int64 count, int32* not_finite,
                                    int32* singular, bool upper, bool unit_diagonal) {
  for_each_lower<T>(data, n, count, [&](T& below, T& above, bool on_diagonal, int64 matrix) {
    T& element = upper ? above : below;
    element =
        on_diagonal && unit_diagonal ? T(1) : screened(element, on_diagonal, not_finite[matrix]);
    if (on_diagonal && element == T(0)) singular[matrix] = 1;
  });
}

template <class T>
TENON_DEVICE void clear_upper(void* data, int64 n, int64 count) {
  for_each_lower<T>(data, n, count, [&](T& element, T& mirror, bool on_diagonal, int64) {
    mirror = on_diagonal ? real_part(element) : T(0);
  });
}

/// Turns each of the first `kept` columns so that its first element of largest magnitude is real
/// and positive. A warp takes a column.
template <class T>
TENON_DEVICE void normalize_columns(void* data, int64 n, int64 count, int64 kept) {
  struct Candidate {
    decltype(abs(T())) magnitude;
    int64 row;
    T element;
  };
  const int64 warps = block_count() * block_size() / warp_size;
  const int64 first = (block_index() * block_size() + thread_index()) / warp_size;
  for (int64 i = first; i < count * kept; i += warps) {
    T* const column = static_cast<T*>(data) + (i / kept * n + i % kept) * n;
    Candidate best{0, n, T(0)};
    const auto consider = [&](const Candidate& other) {
      const bool ties = other.magnitude == best.magnitude && other.row < best.row;
      if (other.magnitude > best.magnitude || ties) best = other;
    };
    for (int64 row = lane_index(); row < n; row += warp_size) {
      consider({abs(column[row]), row, column[row]});
    }
    for (int distance = 1; distance < warp_size; distance *= 2) {
      consider(shuffle(best, lane_index() ^ distance));
    }
    const T turn = conjugate(best.element) / best.magnitude;
    for (int64 row = lane_index(); row < n; row += warp_size) {
      column[row] = row == best.row ? T(best.magnitude) : column[row] * turn;
    }
  }
}

/// Gives a row-major batch of spectra the symmetry of those of real signals of `rows` by `columns`
/// by `n`. Each of its `lines` has n / 2 + 1 elements, of which the first, and for an even n the
/// last, must be the conjugates of those in the opposite line.
template <class T>
TENON_DEVICE void make_hermitian(void* data, int64 lines, int64 rows, int64 columns, int64 n) {
  T* const elements = static_cast<T*>(data);
  const int64 length = n / 2 + 1;
  for_each_index(lines, [&](int64 line) {
    const int64 column = line % columns;
    const int64 row = line / columns % rows;
    const int64 opposite =
        line + ((rows - row) % rows - row) * columns + (columns - column) % columns - column;
    if (opposite < line) return;
    const auto pair_up = [&](int64 place) {
      T& own = elements[line * length + place];
      T& other = elements[opposite * length + place];
      const T mean = opposite == line ? real_part(own) : own / 2 + conj(other) / 2;
      other = conj(mean);
      own = mean;
    };
    pair_up(0);
    if (n % 2 == 0) pair_up(n / 2);
  });
}

}  // namespace tenon::cuda
