// pool and unpool, with a thread for each element of the result. unpool gathers from the windows
// that cover its place, so it needs no atomics and adds in one order.
#pragma once

#include "dialect/dialect.cuh"
#include "kernels/pooling_parameters.cuh"

// See dialect/entry.cuh.
#define TENON_NEVER_SPILLS

namespace tenon::gpu {

/// Integers wrap.
template <class T>
using PoolingSum =
    Conditional<is_integer<T>, Conditional<sizeof(T) == 8, uint64, uint32>, Computed<T>>;

template <class Index>
using Positions = Offsets<most_window_axes, Index>;

/// The positions on one axis at which a window has taps inside x.
template <class Index>
struct TapRange {
  TENON_DEVICE TapRange(const PoolingAxis<Index>& axis, Index window)
      : first(window * axis.stride.value - axis.padding), step(axis.dilation.value) {
    const Index past_last = first + (axis.taps - 1) * step + 1;
    end = past_last < axis.extent ? past_last : axis.extent;
    if (first < 0) first += axis.dilation.quotient(step - 1 - first) * step;
  }

  Index first, step, end;
};

/// Kahan's sum, whose rounding does not grow with the window.
template <class T>
struct WindowSum {
  TENON_DEVICE void add(T element) {
    const PoolingSum<T> term = cast<PoolingSum<T>>(element) - excess;
    const PoolingSum<T> next = total + term;
    excess = (next - total) - term;
    // An infinite total must stay one.
    if (excess - excess != 0) excess = 0;
    total = next;
  }

  PoolingSum<T> total = 0;
  PoolingSum<T> excess = 0;
};

/// Calls `visit(element, place)` for a window's taps in row-major order. A place is the row-major
/// number of a position.
template <class T, class Index, class Visit>
TENON_DEVICE void for_each_tap(const Pooling<Index>& job, const char* plane,
                               const Positions<Index>& window, const Visit& visit) {
  const auto& axes = job.axes;
  const TapRange<Index> outer(axes[0], window[0]), middle(axes[1], window[1]),
      inner(axes[2], window[2]);
  for (Index i = outer.first; i < outer.end; i += outer.step) {
    for (Index j = middle.first; j < middle.end; j += middle.step) {
      const char* const row = plane + (i * axes[0].x_stride + j * axes[1].x_stride);
      const Index start = (i * axes[1].extent + j) * axes[2].extent;
      for (Index k = inner.first; k < inner.end; k += inner.step)
        visit(at<T>(row, k * axes[2].x_stride), start + k);
    }
  }
}

/// A window's first largest element, or its last NaN.
template <class T, class Index>
struct Winner {
  TENON_DEVICE Winner(const Pooling<Index>& job, const char* plane,
                      const Positions<Index>& window) {
    const auto challenge = [&](T element, Index where) {
      const auto number = cast<Computed<T>>(element);
      if (place >= 0 && !(number > value) && number == number) return;
      value = number;
      place = where;
    };
    for_each_tap<T>(job, plane, window, challenge);
  }

  Computed<T> value = 0;
  Index place = -1;
};

/// Calls `visit(number, plane of x, place in the result, positions)`.
template <class Index, class Visit>
TENON_DEVICE void for_each_pooled(const Pooling<Index>& job, const Visit& visit) {
  for (int64 i = block_index() * pooling_threads + thread_index(); i < job.count;
       i += block_count() * pooling_threads) {
    const auto offsets = job.elements.offsets(static_cast<Index>(i));
    constexpr int first = WindowOperand::position;
    visit(static_cast<Index>(i), job.x + offsets[WindowOperand::x], offsets[WindowOperand::other],
          Positions<Index>{{offsets[first], offsets[first + 1], offsets[first + 2]}});
  }
}

template <class T, class Index, int takes_max>
TENON_DEVICE void pool(const Pooling<Index>& job) {
  for_each_pooled(job,
                  [&](Index, const char* plane, Index element, const Positions<Index>& window) {
                    T& result = static_cast<T*>(job.result)[element];
                    if constexpr (takes_max != 0) {
                      result = cast<T>(Winner<T, Index>(job, plane, window).value);
                    } else {
                      WindowSum<T> sum;
                      for_each_tap<T>(job, plane, window, [&](T term, Index) { sum.add(term); });
                      result = cast<T>(sum.total);
                    }
                  });
}

template <class T, class Index>
TENON_DEVICE void find_winners(const Pooling<Index>& job) {
  for_each_pooled(job,
                  [&](Index, const char* plane, Index element, const Positions<Index>& window) {
                    job.winners[element] = Winner<T, Index>(job, plane, window).place;
                  });
}

/// Calls `visit(window)` for those on one axis that have a tap at a position.
template <class Index, class Visit>
TENON_DEVICE void for_each_cover(const PoolingAxis<Index>& axis, Index position,
                                 const Visit& visit) {
  const Index padded = position + axis.padding;
  if (padded < 0) return;
  const Index earliest = padded - (axis.taps - 1) * axis.dilation.value;
  const Index last = axis.stride.quotient(padded);
  Index window = earliest > 0 ? axis.stride.quotient(earliest + axis.stride.value - 1) : 0;
  for (; window <= last && window < axis.count; ++window) {
    Index distance = padded - window * axis.stride.value;
    if (split_off(distance, axis.dilation) == 0) visit(window);
  }
}

/// T is the type of y, and X that of x. Without the winners, it finds each of them again.
template <class T, class X, class Index, int takes_max>
TENON_DEVICE void unpool(const Pooling<Index>& job) {
  const auto& axes = job.axes;
  for_each_pooled(
      job, [&](Index number, const char* plane, Index element, const Positions<Index>& own) {
        const auto planes = job.planes.offsets(number);
        const Index place = (own[0] * axes[1].extent + own[1]) * axes[2].extent + own[2];
        WindowSum<T> sum;
        const auto add = [&](Index i, Index j, Index k) {
          if constexpr (takes_max != 0) {
            const Index window =
                i * axes[0].window_stride + j * axes[1].window_stride + k * axes[2].window_stride;
            const Index winner = job.winners != nullptr
                                     ? job.winners[planes[1] + window]
                                     : Winner<X, Index>(job, plane, {{i, j, k}}).place;
            if (winner != place) return;
          }
          const Index offset = i * axes[0].y_stride + j * axes[1].y_stride + k * axes[2].y_stride;
          sum.add(at<T>(job.y, planes[0] + offset));
        };
        for_each_cover(axes[0], own[0], [&](Index i) {
          for_each_cover(axes[1], own[1], [&](Index j) {
            for_each_cover(axes[2], own[2], [&](Index k) { add(i, j, k); });
          });
        });
        static_cast<T*>(job.result)[element] = cast<T>(sum.total);
      });
}

}  // namespace tenon::gpu
