// The serial building blocks of copies, which the elementwise engine and reductions share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/dtype.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

/// Converts `count` consecutive elements as tenon::cast does. The ranges do not overlap.
using CastFunction = void (*)(void* target, const void* source, std::size_t count);

CastFunction cast_function(Target target, DType to, DType from);

/// A matrix in memory. Strides are in bytes, and may be negative or zero.
template <class Byte>
struct Block {
  Byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// Copies a cache-sized matrix of elements of one size, in whichever way suits the strides.
using BlockFunction = void (*)(Block<std::byte> target, Block<const std::byte> source,
                               std::int64_t rows, std::int64_t columns);

BlockFunction block_function(Target target, std::size_t element_size);

/// A matrix of items of any size, whose columns may be unevenly spaced.
struct Gather {
  const std::byte* data;
  std::int64_t item_size;
  std::int64_t row_stride;
  std::int64_t column_stride;
  const std::int64_t* column_offsets;  ///< If not null, these replace the column stride.
};

/// Packs such a matrix, row by row.
using GatherFunction = void (*)(std::byte* target, const Gather& source, std::int64_t rows,
                                std::int64_t columns);

GatherFunction gather_function(Target target, std::size_t item_size);

/// Copies `count` consecutive pieces of `bytes` each to `target + offsets[i]`.
using ScatterFunction = void (*)(std::byte* target, const std::int64_t* offsets,
                                 const std::byte* source, std::int64_t count, std::int64_t bytes);

ScatterFunction scatter_function(Target target);

/// Copies bytes, at any alignment, with stores that bypass the cache. The thread must call
/// `finish_streaming` before another may read them.
using StreamFunction = void (*)(void* target, const void* source, std::size_t bytes);

StreamFunction stream_function(Target target);
void finish_streaming();

/// Whether work that reads and writes this many bytes in all is faster with streaming stores.
bool worth_streaming(std::int64_t bytes);

}  // namespace tenon::cpu
