// arange and random_bits, which give the same bits as on every other device.
#pragma once

#include "dialect/numbers.cuh"
#include "dialect/threads.cuh"
#include "kernels/creation_parameters.cuh"

namespace tenon::gpu {

/// Fills `count` elements, 16 bytes at a time. `make(i)` gives the i-th such Vector.
template <class T, class Make>
TENON_DEVICE void generate(T* output, int64 count, const Make& make) {
  constexpr int width = 16 / sizeof(T);
  const bool is_aligned = reinterpret_cast<uint64>(output) % 16 == 0;
  for (int64 first = (block_index() * block_size() + thread_index()) * width; first < count;
       first += block_count() * block_size() * width) {
    const Vector<T, width> values = make(static_cast<uint64>(first) / width);
    if (is_aligned && first + width <= count) {
      *reinterpret_cast<Vector<T, width>*>(output + first) = values;
    } else {
      TENON_UNROLL
      for (int i = 0; i < width; ++i) {
        if (first + i < count) output[first + i] = values[i];
      }
    }
  }
}

template <class T, class Number>
TENON_DEVICE void arange(const Arange<Number>& range) {
  generate(static_cast<T*>(range.output), range.count, [&](uint64 vector) {
    constexpr int width = 16 / sizeof(T);
    const auto first = static_cast<Number>(vector * width);
    Vector<T, width> values;
    TENON_UNROLL
    for (int i = 0; i < width; ++i) values[i] = cast<T>(range.start + (first + i) * range.step);
    return values;
  });
}

/// Philox 4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).
TENON_DEVICE void random_bits(const RandomBits& bits) {
  const auto low = [](uint64 x) { return static_cast<uint32>(x); };
  const auto high = [](uint64 x) { return static_cast<uint32>(x >> 32); };
  generate(static_cast<uint32*>(bits.output), bits.count, [&](uint64 block) {
    Vector<uint32, 4> words{{low(block), high(block), low(bits.draw), high(bits.draw)}};
    TENON_UNROLL
    for (uint32 round = 0; round < 10; ++round) {
      const uint64 a = uint64{0xD2511F53U} * words[0];
      const uint64 b = uint64{0xCD9E8D57U} * words[2];
      words = {{high(b) ^ words[1] ^ (low(bits.seed) + round * 0x9E3779B9U), low(b),
                high(a) ^ words[3] ^ (high(bits.seed) + round * 0xBB67AE85U), low(a)}};
    }
    return words;
  });
}

}  // namespace tenon::gpu
