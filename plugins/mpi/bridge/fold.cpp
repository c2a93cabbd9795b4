// The loops of the reductions, for each dtype.
#include "fold.hpp"

#include <algorithm>
#include <cmath>
#include <tenon/traits.hpp>

namespace tenon::mpi {
namespace {

struct Rows {
  const void* terms;
  std::size_t count;
  std::size_t bytes;
  void* result;
};

template <class T, class Wide, class Combine>
void fold_as(const Rows& rows, Combine combine) {
  const T* __restrict const terms = static_cast<const T*>(rows.terms);
  T* __restrict const result = static_cast<T*>(rows.result);
  const std::size_t length = rows.bytes / sizeof(T);
  const auto term = [=](std::size_t index) { return static_cast<Wide>(terms[index]); };
  if (rows.count == 2) {
    for (std::size_t i = 0; i < length; ++i) {
      result[i] = static_cast<T>(combine(term(i), term(length + i)));
    }
    return;
  }
  std::array<Wide, 512> totals;
  for (std::size_t first = 0; first < length; first += totals.size()) {
    const std::size_t count = std::min(totals.size(), length - first);
    for (std::size_t i = 0; i < count; ++i) totals[i] = term(first + i);
    for (std::size_t row = 1; row < rows.count; ++row) {
      const std::size_t start = (row * length) + first;
      for (std::size_t i = 0; i < count; ++i) totals[i] = combine(totals[i], term(start + i));
    }
    for (std::size_t i = 0; i < count; ++i) result[first + i] = static_cast<T>(totals[i]);
  }
}

template <class T, class Wide>
void add(const Rows& rows) {
  fold_as<T, Wide>(rows, [](Wide a, Wide b) { return static_cast<Wide>(a + b); });
}

template <class T, class Wide>
void choose(const Rows& rows, Reduction reduction) {
  if (reduction == Reduction::min) {
    fold_as<T, Wide>(rows, [](Wide a, Wide b) { return b < a || std::isnan(b) ? b : a; });
  } else {
    fold_as<T, Wide>(rows, [](Wide a, Wide b) { return b > a || std::isnan(b) ? b : a; });
  }
}

template <class T>
void reduce(const Rows& rows, Reduction reduction) {
  const bool is_sum = reduction == Reduction::sum;
  if constexpr (std::is_same_v<T, bool>) {
    // Any nonzero byte is true, and a sum is "or".
    choose<std::uint8_t, bool>(rows, reduction);
  } else if constexpr (std::is_integral_v<T>) {
    using Wrapping = std::make_unsigned_t<T>;
    is_sum ? add<Wrapping, Wrapping>(rows) : choose<T, T>(rows, reduction);
  } else if constexpr (std::is_floating_point_v<T>) {
    is_sum ? add<T, double>(rows) : choose<T, T>(rows, reduction);
  } else {
    is_sum ? add<T, float>(rows) : choose<T, float>(rows, reduction);
  }
}

}  // namespace

void fold(const Request& request, const std::byte* terms, std::size_t rows, std::size_t bytes,
          std::byte* result) {
  constexpr DTypeSet real = dtypes::integer | dtypes::floating | DType::bool_;
  visit_type<real.bits()>(real_dtype(request.dtype), [&]<class T>() {
    reduce<T>({terms, rows, bytes, result}, request.reduction);
  });
}

}  // namespace tenon::mpi
