// Checked arithmetic on shapes and strides, and questions about where elements lie.
#include "core/layout.hpp"

#include <cstdlib>
#include <vector>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// Whether `test` holds for the distance, in elements, of any element from the lowest one.
template <class Test>
bool any_place(const TenonTensor& tensor, const Test& test) {
  std::int64_t index[max_rank] = {};
  std::int64_t place = 0;
  for (std::int64_t n = 0; n < tensor.count; ++n) {
    if (test(place)) return true;
    for (int axis = 0; axis < tensor.rank; ++axis) {
      const std::int64_t step = std::abs(tensor.strides[axis]);
      if (++index[axis] < tensor.shape[axis]) {
        place += step;
        break;
      }
      place -= step * (tensor.shape[axis] - 1);
      index[axis] = 0;
    }
  }
  return false;
}

/// Settles what no rule of thumb does, by marking each element's place.
bool visits_an_element_twice(const TenonTensor& tensor, std::int64_t places) {
  if (tensor.count > places) return true;
  std::vector<bool> seen(static_cast<std::size_t>(places));
  return any_place(tensor, [&](std::size_t place) {
    const bool is_seen = seen[place];
    seen[place] = true;
    return is_seen;
  });
}

[[noreturn, gnu::cold, gnu::noinline]] void fail_shape(Extents shape, const char* problem) {
  fail(ErrorCode::shape, "the shape {} {}", Shape(shape), problem);
}

}  // namespace

Extents checked_shape(const std::int64_t* shape, std::int32_t rank) {
  if (rank < 0 || rank > TENON_MAX_RANK) {
    fail(ErrorCode::shape, "a tensor has 0 to {} axes, not {}", max_rank, rank);
  }
  return required_array(shape, static_cast<std::size_t>(rank), "shape");
}

std::int64_t checked_count(Extents shape, std::size_t element_size) {
  // The bound also holds for an empty tensor's other axes, whose product its strides contain.
  auto bytes = static_cast<std::int64_t>(element_size);
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail_shape(shape, "has a negative size");
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes)) {
      fail_shape(shape, "is too large: its bytes exceed 2^63");
    }
    count *= size;
  }
  return count;
}

Strides row_major_strides(Extents shape) {
  Strides strides(shape);
  std::int64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_row_major(Extents shape, Extents strides) {
  std::int64_t step = 1;
  bool matches = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    matches = matches && (shape[axis] == 1 || strides[axis] == step);
    step *= shape[axis];
  }
  return matches || step == 0;
}

ByteRange byte_range(Extents shape, Extents strides, std::size_t element_size) {
  ByteRange range{0, static_cast<std::int64_t>(element_size)};
  bool empty = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    empty = empty || shape[axis] == 0;
    std::int64_t reach = 0;
    std::int64_t length = 0;
    std::int64_t& end = strides[axis] < 0 ? range.begin : range.end;
    if (__builtin_mul_overflow(strides[axis], element_size, &reach) || reach == INT64_MIN ||
        __builtin_mul_overflow(reach, std::max<std::int64_t>(shape[axis] - 1, 0), &reach) ||
        __builtin_add_overflow(end, reach, &end) ||
        __builtin_sub_overflow(range.end, range.begin, &length)) {
      fail(ErrorCode::shape, "the shape {} with the strides {} reaches past 2^63 bytes",
           Shape(shape), Shape(strides));
    }
  }
  return empty ? ByteRange{} : range;
}

ByteRange byte_range(const TenonTensor& tensor) {
  const std::size_t element_size = size_of(DType{tensor.dtype});
  if ((tensor.flags & TENON_TENSOR_CONTIGUOUS) != 0) {
    return {0, tensor.count * static_cast<std::int64_t>(element_size)};
  }
  return byte_range(shape_of(tensor), strides_of(tensor), element_size);
}

Shape axes_by_stride(Extents strides) {
  Shape axes;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    axes.push_back(static_cast<std::int64_t>(axis));
  }
  std::ranges::sort(axes, {}, [&](std::int64_t axis) {
    return std::pair(-std::abs(strides[static_cast<std::size_t>(axis)]), axis);
  });
  return axes;
}

Strides broadcast_strides(const TenonTensor& tensor, Extents shape) {
  const Extents own = shape_of(tensor);
  bool fits = own.size() <= shape.size();
  Strides strides;
  while (fits && strides.size() + own.size() < shape.size()) strides.push_back(0);
  for (std::size_t axis = 0; fits && axis < own.size(); ++axis) {
    const bool same = own[axis] == shape[strides.size()];
    fits = same || own[axis] == 1;
    strides.push_back(same ? tensor.strides[axis] : 0);
  }
  if (!fits) fail(ErrorCode::shape, "cannot broadcast {} to {}", Shape(own), Shape(shape));
  return strides;
}

bool overlaps_itself(const TenonTensor& tensor) {
  if ((tensor.flags & TENON_TENSOR_CONTIGUOUS) != 0) return false;
  // It cannot if each axis steps past all that the finer axes reach, as in any slice.
  const Shape axes = axes_by_stride(strides_of(tensor));
  std::int64_t reach = 0;
  bool nested = true;
  for (std::size_t i = axes.size(); i-- > 0;) {
    const std::int64_t size = tensor.shape[axes[i]];
    const std::int64_t step = std::abs(tensor.strides[axes[i]]);
    if (size == 1) continue;
    if (step == 0) return true;
    nested = nested && step > reach;
    reach += step * (size - 1);
  }
  return !nested && visits_an_element_twice(tensor, reach + 1);
}

bool may_overlap(const TenonTensor& a, const TenonTensor& b) {
  if (a.count == 0 || b.count == 0) return false;
  // Addresses, not storages: a host may have wrapped the same memory twice.
  const auto distance = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(b.data) -
                                                  reinterpret_cast<std::uintptr_t>(a.data));
  const ByteRange first = byte_range(a);
  const ByteRange second = byte_range(b);
  return distance < first.end - second.begin && distance > first.begin - second.end &&
         Device(a.device) == Device(b.device);
}

bool overlap(const TenonTensor& a, const TenonTensor& b) {
  if (!may_overlap(a, b)) return false;
  const auto size_of_element = [](const TenonTensor& x) {
    return static_cast<std::int64_t>(size_of(DType{x.dtype}));
  };
  const auto lowest = [](const TenonTensor& x) {
    return reinterpret_cast<std::intptr_t>(x.data) + byte_range(x).begin;
  };
  const std::int64_t size = size_of_element(a);
  const std::int64_t length = byte_range(a).end - byte_range(a).begin;
  std::vector<bool> is_taken(static_cast<std::size_t>(length / size));
  any_place(a, [&](std::size_t place) {
    is_taken[place] = true;
    return false;
  });
  const std::int64_t distance = lowest(b) - lowest(a);
  return any_place(b, [&, own = size_of_element(b)](std::int64_t place) {
    const std::int64_t begin = distance + (place * own);
    const std::int64_t end = std::min(begin + own, length);
    for (auto i = std::max<std::int64_t>(begin, 0) / size; i * size < end; ++i) {
      if (begin < length && is_taken[static_cast<std::size_t>(i)]) return true;
    }
    return false;
  });
}

bool coincide(const TenonTensor& a, const TenonTensor& b) {
  if (a.data != b.data || size_of(DType{a.dtype}) != size_of(DType{b.dtype}) ||
      !equal(shape_of(a), shape_of(b))) {
    return false;
  }
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace tenon::core
