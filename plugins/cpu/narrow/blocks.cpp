// Encoded blocks one at a time: decoding them, and moving them into and out of panels.
#include "narrow/blocks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tenon/dtype.hpp>
#include <utility>

namespace tenon::cpu {
namespace {

using namespace encodings;

float real_of(unsigned bits, Real real) {
  if (real == Real::float32) return std::bit_cast<float>(bits);
  return static_cast<float>(std::bit_cast<float16>(static_cast<std::uint16_t>(bits)));
}

/// A field's number `first + i`, in a form that compilers vectorise: within a run of 16, its bytes
/// are consecutive or its bits are.
[[gnu::always_inline]] inline int bits_in_run(const Field& field, const std::uint8_t* block,
                                              int first, int i) {
  if (field.width == 0) return 0;
  const Place start = field.place(first);
  if (field.run > 1 || field.width == 8)
    return (block[start.byte + i] >> start.shift) & ((1 << field.width) - 1);
  return ((block[start.byte] | (block[start.byte + 1] << 8)) & (1 << i)) != 0 ? 1 : 0;
}

template <int index>
void decode_blocks_of(float* __restrict target, const std::uint8_t* __restrict block,
                      std::int64_t count) {
  static constexpr Encoding own = all[index];
  static constexpr auto values = [] {
    std::array<float, own.meaning == Meaning::integer ? 0 : 1 << own.codes.low.width> table{};
    for (int bits = 0; float& value : table) value = value_of(own.meaning, bits++);
    return table;
  }();
  const auto bytes = [&](int i) { return block[i]; };
  constexpr int run = std::min(own.elements, 16);
  for (; count > 0; --count, block += own.bytes) {
    for (int first = 0; first < own.elements; first += run, target += run) {
      const Group group = group_at(own, bytes, first / own.group, real_of);
#pragma omp simd
      for (int i = 0; i < run; ++i) {
        const int bits = bits_in_run(own.codes.low, block, first, i) |
                         (bits_in_run(own.codes.high, block, first, i) << own.codes.low.width);
        const int whole = (own.codes.is_signed ? bits ^ 0x80 : bits) - own.codes.bias;
        target[i] = group.decode(values.empty() ? static_cast<float>(whole) : values.data()[whole]);
      }
    }
  }
}

/// For each encoding and byte of its blocks, the size of the piece that has it.
constexpr auto piece_sizes = [] {
  std::array<std::array<std::uint8_t, 256>, encodings::count> sizes{};
  for (int index = 0; index < encodings::count; ++index) {
    const Encoding own = in_blocks(all[index]);
    for (int at = 0; at < own.bytes; ++at)
      sizes[index][at] = static_cast<std::uint8_t>(piece_at(own, at).size);
  }
  return sizes;
}();

template <std::size_t size>
void gather_piece(std::byte* target, const std::byte* source, std::int64_t stride,
                  std::int64_t rows) {
#pragma GCC unroll 4
  for (std::int64_t row = 0; row < rows; ++row)
    std::memcpy(target + (row * size), source + (row * stride), size);
}

}  // namespace

void decode_blocks(int encoding, float* target, const std::byte* blocks, std::int64_t count) {
  static constexpr auto functions = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array{decode_blocks_of<index>...};
  }(std::make_integer_sequence<int, encodings::count>{});
  functions[encoding](target, reinterpret_cast<const std::uint8_t*>(blocks), count);
}

void interleave_blocks(int encoding, std::byte* panel, const std::byte* first, std::int64_t stride,
                       std::int64_t rows, std::int64_t count) {
  const std::int64_t size = in_blocks(all[encoding]).bytes;
  if (rows < panel_rows) std::fill_n(panel, count * size * panel_rows, std::byte{});
  for (; count > 0; --count, first += size, panel += size * panel_rows) {
    for (std::int64_t at = 0; at < size; at += piece_sizes[encoding][at]) {
      std::byte* const target = panel + (at * panel_rows);
      switch (piece_sizes[encoding][at]) {
        case 4: gather_piece<4>(target, first + at, stride, rows); break;
        case 2: gather_piece<2>(target, first + at, stride, rows); break;
        default: gather_piece<1>(target, first + at, stride, rows);
      }
    }
  }
}

void extract_blocks(int encoding, std::byte* target, const std::byte* panel, std::int64_t row,
                    std::int64_t count) {
  const std::int64_t size = in_blocks(all[encoding]).bytes;
  for (; count > 0; --count, target += size, panel += size * panel_rows) {
    for (std::int64_t at = 0; at < size; at += piece_sizes[encoding][at]) {
      const std::int64_t piece = piece_sizes[encoding][at];
      std::copy_n(panel + (at * panel_rows) + (row * piece), piece, target + at);
    }
  }
}

}  // namespace tenon::cpu
