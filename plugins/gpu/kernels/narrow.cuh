// dequantize, and quantized_matmul for a few rows, by the table of encodings.
#pragma once

#include <tenon/encodings.hpp>

#include "dialect/numbers.cuh"
#include "dialect/threads.cuh"
#include "kernels/narrow_parameters.cuh"

namespace tenon::gpu {

/// Calls `visit(i, value)` for `count` elements of a row, which lie in one group.
template <int index, int is_interleaved, int count, class Visit>
TENON_DEVICE void decode_run(const EncodedRows& rows, int64 row, int64 first, const Visit& visit) {
  using namespace encodings;
  constexpr Encoding plain = table().rows[index];
  constexpr Encoding own = is_interleaved != 0 || count > 1 ? in_blocks(plain) : plain;
  constexpr int together = is_interleaved != 0 ? panel_rows : 1;
  const uint8* const block =
      rows.bytes + ((row / together * (rows.length / own.elements)) + (first / own.elements)) *
                       own.bytes * together;
  const int inside = static_cast<int>(first % own.elements);
  const auto bytes = [&](int i) {
    return block[is_interleaved != 0 ? interleaved_byte(own, static_cast<int>(row % together), i)
                                     : i];
  };
  const auto widen = [](unsigned bits, Real real) {
    return real == Real::float32 ? bit_cast<float>(bits)
                                 : cast<float>(float16{static_cast<uint16>(bits)});
  };
  const Group group = group_at(own, bytes, inside / own.group, widen);
  TENON_UNROLL
  for (int i = 0; i < count; ++i) visit(i, group.decode(code_at(own, bytes, inside + i)));
}

template <class T, int index, int is_interleaved>
TENON_DEVICE void dequantize(const Decoding& job) {
  const int64 length = job.source.length;
  for (int64 i = block_index() * block_size() + thread_index(); i < job.source.count * length;
       i += block_count() * block_size()) {
    decode_run<index, is_interleaved, 1>(job.source, i / length, i % length, [&](int, float value) {
      static_cast<T*>(job.output)[i] = cast<T>(value);
    });
  }
}

/// A warp takes one row of the weight, and widens it in registers.
template <int rows, int index, int is_interleaved>
TENON_DEVICE void encoded_product(const EncodedProduct& job) {
  const int64 warps = block_size() / warp_size;
  const int64 length = job.weight.length;
  for (int64 column = block_index() * warps + thread_index() / warp_size; column < job.weight.count;
       column += block_count() * warps) {
    float sums[rows] = {};
    for (int64 first = lane_index() * encoded_run; first < length;
         first += warp_size * encoded_run) {
      decode_run<index, is_interleaved, encoded_run>(
          job.weight, column, first, [&](int i, float value) {
            TENON_UNROLL
            for (int row = 0; row < rows; ++row)
              sums[row] += value * job.x[row * length + first + i];
          });
    }
    TENON_UNROLL
    for (int row = 0; row < rows; ++row) {
      for (int step = warp_size / 2; step > 0; step /= 2)
        sums[row] += shuffle(sums[row], lane_index() ^ step);
      if (lane_index() == 0)
        job.output[row * job.weight.count + column] =
            sums[row] + (job.bias != nullptr ? job.bias[column] : 0);
    }
  }
}

}  // namespace tenon::gpu
