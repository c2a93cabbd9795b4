// Tensors that share elements: finding them, and the one buffer that holds them all.
#include "graph/file/overlap.hpp"

#include <algorithm>
#include <numeric>
#include <tenon/ops/views.hpp>

#include "dispatch/copy.hpp"

namespace tenon::graph::file {
namespace {

using namespace core;

std::int64_t address_of(const Tensor& tensor) {
  return static_cast<std::int64_t>(reinterpret_cast<std::intptr_t>(tensor.raw()->data));
}

/// Addresses, and not storages, since a host may have wrapped the same memory twice.
ByteRange addresses_of(const Tensor& tensor) {
  const ByteRange range = byte_range(*tensor.raw());
  return {address_of(tensor) + range.begin, address_of(tensor) + range.end};
}

ByteRange addresses_of(std::span<const Tensor> tensors, const Group& group) {
  ByteRange whole = addresses_of(tensors[group.front()]);
  for (const std::size_t member : group) {
    const ByteRange own = addresses_of(tensors[member]);
    whole = {std::min(whole.begin, own.begin), std::max(whole.end, own.end)};
  }
  return whole;
}

/// With a size of 1 for each axis that is broadcast.
Tensor without_repeats(const Tensor& tensor) {
  Shape shape = tensor.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.raw()->strides[axis] == 0) shape[axis] = 1;
  }
  return view(state(tensor), tensor.dtype(), extents(shape), tensor.raw()->strides);
}

/// Marks the cells, `width` to an element, from `axis` on. Returns whether one was marked already.
bool mark_cells(std::vector<bool>& cells, const TenonTensor& tensor, int axis, std::int64_t first,
                std::int64_t width) {
  if (axis == tensor.rank) {
    for (std::int64_t cell = first; cell < first + width; ++cell) {
      if (cells[cell]) return true;
      cells[cell] = true;
    }
    return false;
  }
  for (std::int64_t i = 0; i < tensor.shape[axis]; ++i) {
    const std::int64_t start = first + (i * tensor.strides[axis] * width);
    if (mark_cells(cells, tensor, axis + 1, start, width)) return true;
  }
  return false;
}

/// Columns of one matrix interleave, and yet share nothing.
bool shares_a_byte(std::span<const Tensor> tensors, const Group& group) {
  if (covering_member(tensors, group)) return true;
  const ByteRange whole = addresses_of(tensors, group);
  std::int64_t cell = 0;
  for (const std::size_t member : group) {
    cell = std::gcd(cell, static_cast<std::int64_t>(size_of(tensors[member].dtype())));
    cell = std::gcd(cell, address_of(tensors[member]) - whole.begin);
  }
  std::vector<bool> cells((whole.end - whole.begin) / cell);
  return std::ranges::any_of(group, [&](std::size_t member) {
    const Tensor own = without_repeats(tensors[member]);
    return mark_cells(cells, *own.raw(), 0, (address_of(own) - whole.begin) / cell,
                      static_cast<std::int64_t>(size_of(own.dtype())) / cell);
  });
}

}  // namespace

std::vector<Group> overlapping(std::span<const Tensor> tensors, Group members) {
  std::erase_if(members, [&](std::size_t member) { return tensors[member].size() == 0; });
  const auto start_of = [&](std::size_t member) {
    return std::pair(reinterpret_cast<std::uintptr_t>(state(tensors[member]).place),
                     addresses_of(tensors[member]).begin);
  };
  std::ranges::sort(members, {}, start_of);
  std::vector<Group> groups;
  for (auto next = members.begin(); next != members.end();) {
    const auto first = next++;
    auto end = std::pair(start_of(*first).first, addresses_of(tensors[*first]).end);
    for (; next != members.end() && start_of(*next) < end; ++next) {
      end.second = std::max(end.second, addresses_of(tensors[*next]).end);
    }
    if (next - first == 1) continue;
    Group group(first, next);
    std::ranges::sort(group);
    if (shares_a_byte(tensors, group)) groups.push_back(std::move(group));
  }
  // So that the file does not depend on where memory happens to lie.
  std::ranges::sort(groups);
  return groups;
}

std::int64_t bytes_between(const Tensor& from, const Tensor& to) {
  return address_of(to) - address_of(from);
}

std::optional<std::size_t> covering_member(std::span<const Tensor> tensors, const Group& group) {
  const ByteRange whole = addresses_of(tensors, group);
  const auto is_bool = [&](std::size_t member) { return tensors[member].dtype() == DType::bool_; };
  const bool keeps_alignment = std::ranges::all_of(group, [&](std::size_t member) {
    const auto width = static_cast<std::int64_t>(size_of(real_dtype(tensors[member].dtype())));
    return (address_of(tensors[member]) - whole.begin) % width == 0;
  });
  // A file has 1 for any bool that is not zero, so it would change the others' bytes.
  const bool has_only_bools = std::ranges::all_of(group, is_bool);
  const auto found = std::ranges::find_if(group, [&](std::size_t member) {
    const ByteRange own = addresses_of(tensors[member]);
    return tensors[member].is_contiguous() && own.begin == whole.begin && own.end == whole.end &&
           (has_only_bools || !is_bool(member));
  });
  return keeps_alignment && found != group.end() ? std::optional(*found) : std::nullopt;
}

Buffer gather_bytes(std::span<const Tensor> tensors, const Group& group) {
  const ByteRange whole = addresses_of(tensors, group);
  std::int64_t alignment = 1;
  for (const std::size_t member : group) {
    alignment = std::max<std::int64_t>(alignment, size_of(real_dtype(tensors[member].dtype())));
  }
  const std::int64_t start = whole.begin & -alignment;
  const std::int64_t size = whole.end - start;
  TenonRuntime& runtime = *tensors[group.front()].raw()->runtime;
  Buffer buffer{allocate(runtime, runtime.host(), DType::uint8, {&size, 1}), {}};
  std::memset(buffer.bytes.raw()->data, 0, size);
  for (const std::size_t member : group) {
    buffer.offsets.push_back(address_of(tensors[member]) - start);
    Tensor source = without_repeats(tensors[member]);
    if (overlaps_itself(*source.raw())) {
      // No copy writes to such a layout, so all of its range goes.
      const ByteRange range = byte_range(*source.raw());
      const std::int64_t count = range.end - range.begin;
      source = view(state(source), DType::uint8, {&count, 1}, nullptr, range.begin);
    } else if (source.dtype() == DType::bool_) {
      source = reinterpret(source, DType::uint8);
    }
    const Tensor target = view(state(buffer.bytes), source.dtype(), shape_of(*source.raw()),
                               source.raw()->strides, address_of(source) - start);
    dispatch::copy(state(target), state(source));
  }
  return buffer;
}

}  // namespace tenon::graph::file
