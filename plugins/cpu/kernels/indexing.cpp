// take_along_axis, take and scatter on the walk that they share, and nonzero.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/indexing.hpp>
#include <tenon/ops/views.hpp>

#include "copy/axes.hpp"
#include "engine/epilogue.hpp"
#include "engine/parallel.hpp"
#include "engine/whole_call.hpp"
#include "index/indices.hpp"
#include "index/walk.hpp"
#include "kernels/kernels.hpp"

namespace tenon::cpu {
namespace {

void take_along_axis(const WholeCall& call) {
  const Tensor x = call.input(0);
  const std::size_t axis = call.axis();
  gather_elements({call.output(), x,
                   checked_indices(call.target, call.input(1), axis, x.shape()[axis]), axis,
                   call.target});
}

/// A view with new axes of size 1: `before` of them in front of `axis`, and more at the end until
/// it has `rank`.
Tensor with_rank(const Tensor& x, std::size_t axis, std::size_t before, std::size_t rank) {
  const TenonTensor& raw = *x.raw();
  Shape shape;
  Strides strides;
  for (std::size_t i = 0, next = 0; i < rank; ++i) {
    const bool is_new = (i >= axis && i < axis + before) || std::cmp_equal(next, raw.rank);
    shape.push_back(is_new ? 1 : raw.shape[next]);
    strides.push_back(is_new ? 0 : raw.strides[next++]);
  }
  return strided_view(x, {shape, x.dtype()}, strides);
}

/// Gathers whole rows, a block at a time, and applies the epilogue while a block is in the cache.
bool take_rows(const WholeCall& call, const Tensor& indices, Epilogue& epilogue) {
  constexpr std::int64_t block_bytes = 64 << 10;
  const Tensor x = call.input(0);
  const Tensor out = call.output();
  const std::int64_t count = indices.size();
  if (indices.ndim() != 1 || count != out.size(0)) return false;
  const std::int64_t length = out.size() / count;
  if (epilogue.take_over(length) == nullptr) return false;
  const std::int64_t size = bytes_of(out.dtype());
  const std::int64_t rows = divide_up(block_bytes, length * size);
  const Tensor column = with_rank(indices, 0, 0, static_cast<std::size_t>(out.ndim()));
  share_out(
      call.raw()->runtime, divide_up(count, rows), 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t start = begin * rows; start < std::min(end * rows, count);
             start += rows) {
          const Tensor block = slice(out, 0, {start, start + rows});
          gather_elements({block, x, slice(column, 0, {start, start + rows}), 0, call.target});
          epilogue.apply(address_of(block), {{block.size(0), length * size}, {length, size}});
        }
      });
  return true;
}

/// Unlike the definition, it writes straight into a target.
void take_kernel(const WholeCall& call) {
  const Tensor x = call.input(0);
  const Tensor out = call.output();
  const std::size_t axis = x.ndim() == 1 ? 0 : call.axis();
  const Tensor indices = checked_indices(call.target, call.input(1), axis, x.shape()[axis]);
  Epilogue epilogue(call.target, call.raw()->epilogue);
  if (axis == 0 && take_rows(call, indices, epilogue)) return;
  const auto rank = static_cast<std::size_t>(std::max(out.ndim(), x.ndim()));
  const auto more = static_cast<std::size_t>(std::max(indices.ndim() - 1, 0));
  gather_elements({indices.ndim() == 0 ? with_rank(out, axis, 1, rank) : out,
                   with_rank(x, axis, more, rank), with_rank(indices, 0, axis, rank), axis + more,
                   call.target});
  epilogue.finish();
}

void scatter_kernel(const WholeCall& call) {
  const Tensor x = call.input(0);
  const Tensor out = call.output();
  const std::size_t axis = call.axis();
  Shape shape = x.shape();
  const Tensor indices = checked_indices(call.target, call.input(1), axis, shape[axis]);
  shape[axis] = call.input(1).shape()[axis];
  const Tensor updates = broadcast_to(astype(call.input(2), x.dtype(), {.copy = false}), shape);
  const bool adds = call.attribute<bool>("add");
  if (adds && updates.size() != 0 &&
      (x.dtype() == DType::float16 || x.dtype() == DType::bfloat16)) {
    // In 16 bits, a sum of many terms would soon stop growing.
    const Tensor sums = astype(x, DType::float32);
    scatter_elements({astype(updates, DType::float32), sums, indices, axis, call.target}, true);
    copy(out, sums);
    return;
  }
  if (address_of(out) != address_of(x)) copy(out, x);
  if (updates.size() != 0) scatter_elements({updates, out, indices, axis, call.target}, adds);
}

/// A bit for each of up to 64 bools.
std::uint64_t bits_of(const std::byte* bools, std::int64_t count) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t low_bits = 0x7F7F'7F7F'7F7F'7F7F;
  std::array<std::uint64_t, 8> words{};
  if (count == 64) {
    std::memcpy(words.data(), bools, 64);  // A constant size is copied inline.
  } else {
    std::memcpy(words.data(), bools, static_cast<std::size_t>(count));
  }
  std::uint64_t bits = 0;
  for (const std::uint64_t word : words) {
    // Each nonzero byte gets its top bit, and the product lines those up in the top byte.
    const std::uint64_t tops = (((word & low_bits) + low_bits) | word) & ~low_bits;
    bits = bits >> 8 | (tops * 0x0002'0408'1020'4081 & 0xFF00'0000'0000'0000);
  }
  return bits;
}

/// Turns rising row-major positions, which are in the last column, into coordinates.
void unravel(const Shape& shape, std::span<std::int64_t* const> columns, std::int64_t begin,
             std::int64_t end) {
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    const std::int64_t size = shape[axis];
    std::int64_t* const inner = columns[axis];
    std::int64_t* const outer = columns[axis - 1];
    std::int64_t quotient = 0;
    for (std::int64_t i = begin; i < end; ++i) {
      if (inner[i] - (quotient * size) >= size) quotient = inner[i] / size;
      outer[i] = quotient;
      inner[i] -= quotient * size;
    }
  }
}

/// Counts the true elements of each block, which tells the block where to write.
void nonzero(const WholeCall& call) {
  constexpr std::int64_t block = 64;  // In words.
  const Tensor x = call.input(0);
  if (x.ndim() == 0) throw Error(ErrorCode::declined, "the definition says what is wrong");
  const Tensor mask = x.dtype() == DType::bool_ ? contiguous(x) : astype(x, DType::bool_);
  const std::int64_t words = divide_up(mask.size(), 64);
  const std::int64_t blocks = divide_up(words, block);
  auto* const bits = call.scratch<std::uint64_t>(static_cast<std::size_t>(words));
  auto* const starts = call.scratch<std::int64_t>(static_cast<std::size_t>(blocks + 1));
  const auto each_block = [&](const auto& body) {
    share_out(call.raw()->runtime, blocks, 8, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        body(i, i * block, std::min((i + 1) * block, words));
    });
  };

  starts[0] = 0;
  each_block([&](std::int64_t i, std::int64_t first, std::int64_t last) {
    std::int64_t count = 0;
    for (std::int64_t word = first; word < last; ++word) {
      const std::int64_t rest = std::min<std::int64_t>(mask.size() - (word * 64), 64);
      bits[word] = bits_of(address_of(mask) + (word * 64), rest);
      count += std::popcount(bits[word]);
    }
    starts[i + 1] = count;
  });
  std::partial_sum(starts, starts + blocks + 1, starts);

  const Shape shape = x.shape();
  std::array<std::int64_t*, max_rank> columns{};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Tensor column = call.runtime().empty({starts[blocks]}, DType::int64, call.device());
    check(tenon_call_return(call.raw(), column.raw()));
    columns[axis] = address_of<std::int64_t>(column);
  }
  each_block([&](std::int64_t i, std::int64_t first, std::int64_t last) {
    std::int64_t* next = columns[shape.size() - 1] + starts[i];
    for (std::int64_t word = first; word < last; ++word) {
      for (std::uint64_t rest = bits[word]; rest != 0; rest &= rest - 1) {
        *next++ = (word * 64) + std::countr_zero(rest);
      }
    }
    unravel(shape, columns, starts[i], starts[i + 1]);
  });
}

/// The definition would name a negative index as the unsigned number that it makes of it.
void embedding(const WholeCall& call) {
  const Tensor indices = call.input(1);
  if (dtypes::signed_integer.contains(indices.dtype())) {
    const Tensor wide = contiguous(astype(indices, DType::int64, {.copy = false}));
    const auto* const first = address_of<const std::int64_t>(wide);
    if (const std::int64_t least = *std::min_element(first, first + wide.size()); least < 0) {
      throw Error(ErrorCode::out_of_range,
                  "index " + std::to_string(least) + " is out of range, as none may be negative");
    }
  }
  tenon::take(call.input(0), indices, 0, {call.output()});
}

}  // namespace

void register_indexing(TenonRegistry* registry, Target target) {
  register_kernel(registry, "embedding", target, whole_call<embedding>);
  register_kernel(registry, "take_along_axis", target, whole_call<take_along_axis>);
  register_kernel(registry, "take", target, whole_call<take_kernel>, {.takes_epilogue = true});
  register_kernel(registry, "scatter", target, whole_call<scatter_kernel>, {.in_place_inputs = 1});
  register_kernel(registry, "nonzero", target, whole_call<nonzero>);
}

}  // namespace tenon::cpu
