// The table of encodings: how narrow weights lie in bytes. Files, definitions and the kernels of
// all devices read it. It also compiles as GPU code, even with no standard library.
#pragma once

#include <tenon/accessor.hpp>

namespace tenon::encodings {

/// Where in a block one of a field's numbers starts.
struct Place {
  int byte;
  int shift;
};

/// Numbers of 1, 2, 4 or 8 bits. The lowest bits of `run` bytes hold as many numbers, their next
/// bits the next ones, and then the next bytes follow.
struct Field {
  int offset = 0;
  /// Zero if the encoding has no such field.
  int width = 0;
  int run = 1;
  /// For fields that share their bytes: in that order, where this one's first run starts, and how
  /// far each is from the next.
  int first = 0;
  int jump = run;

  [[nodiscard]] TENON_HOST_DEVICE constexpr Place place(int index) const {
    const int own = first + (index / run * jump) + (index % run);
    const int in_byte = 8 / width;
    return {offset + (own / (run * in_byte) * run) + (own % run), own / run % in_byte * width};
  }
};

/// Whole numbers: the bits of two fields, less a bias.
struct Integers {
  Field low{};
  Field high{};
  int bias = 0;
  /// They are int8. With the top bit flipped, the bias is 128.
  bool is_signed = false;
};

enum class Real : unsigned char {
  none,
  float16,
  float32,
  /// One byte `e`, which stands for 2^(e - 128).
  power_of_two
};

TENON_HOST_DEVICE constexpr int bytes_in(Real real) {
  if (real == Real::none) return 0;
  if (real == Real::power_of_two) return 1;
  return real == Real::float16 ? 2 : 4;
}

/// A real number for the block, times a whole one for each group if it has those.
struct Factor {
  Real real = Real::none;
  int offset = 0;
  Integers multiples{};
};

/// What the bits of an element stand for.
enum class Meaning : unsigned char { integer, iq4, e2m1, e4m3, e5m2 };

/// A row is a run of blocks. An element is `scale * code - minimum`, computed in float32.
struct Encoding {
  char name[16];
  /// The elements and the bytes of a block.
  int elements;
  int bytes;
  /// The elements that share a scale and a minimum.
  int group;
  Integers codes;
  Factor scale{};
  Factor minimum{};
  Meaning meaning = Meaning::integer;
  /// The block holds the minimum's negative.
  bool adds_minimum = false;
};

constexpr int count = 17;

struct Table {
  Encoding rows[count];
};

/// HIP's device code can call this, but not name `all`.
TENON_HOST_DEVICE constexpr Table table() {
  // clang-format off
  return {{
      // Those of GGUF.
      {"q4_0", 32, 18, 32, {{2, 4, 16}, {}, 8}, {Real::float16}},
      {"q4_1", 32, 20, 32, {{4, 4, 16}},
       {Real::float16}, {Real::float16, 2}, Meaning::integer, true},
      {"q5_0", 32, 22, 32, {{6, 4, 16}, {2, 1}, 16}, {Real::float16}},
      {"q5_1", 32, 24, 32, {{8, 4, 16}, {4, 1}},
       {Real::float16}, {Real::float16, 2}, Meaning::integer, true},
      {"q8_0", 32, 34, 32, {{2, 8}, {}, 128, true}, {Real::float16}},
      {"q2_k", 256, 84, 16, {{16, 2, 32}},
       {Real::float16, 80, {{0, 4, 16}}}, {Real::float16, 82, {{0, 4, 16, 16}}}},
      {"q3_k", 256, 110, 16, {{32, 2, 32}, {0, 1, 32}, 4},
       {Real::float16, 108, {{96, 4, 8}, {104, 2, 4}, 32}}},
      {"q4_k", 256, 144, 32, {{16, 4, 32}},
       {Real::float16, 0, {{4, 4, 4, 0, 16}, {4, 2, 4, 8}}}, {Real::float16, 2, {{4, 4, 4, 8, 12}, {8, 2, 4, 8}}}},
      {"q5_k", 256, 176, 32, {{48, 4, 32}, {16, 1, 32}},
       {Real::float16, 0, {{4, 4, 4, 0, 16}, {4, 2, 4, 8}}}, {Real::float16, 2, {{4, 4, 4, 8, 12}, {8, 2, 4, 8}}}},
      {"q6_k", 256, 210, 16, {{0, 4, 64}, {128, 2, 32}, 32},
       {Real::float16, 208, {{192, 8}, {}, 128, true}}},
      {"iq4_nl", 32, 18, 32, {{2, 4, 16}}, {Real::float16}, {}, Meaning::iq4},
      {"iq4_xs", 256, 136, 32, {{8, 4, 16}},
       {Real::float16, 0, {{4, 4}, {2, 2}, 32}}, {}, Meaning::iq4},
      {"mxfp4", 32, 17, 32, {{1, 4, 16}}, {Real::power_of_two}, {}, Meaning::e2m1},
      // A scale and a zero point, as ONNX's weights have for each block or channel.
      {"affine4", 32, 21, 32, {{0, 4, 16}}, {Real::float32, 16}, {Real::float32, 16, {{20, 8}}}},
      {"affine8", 32, 37, 32, {{0, 8}}, {Real::float32, 32}, {Real::float32, 32, {{36, 8}}}},
      // The 8-bit floats of safetensors.
      {"float8_e4m3fn", 1, 1, 1, {{0, 8}}, {}, {}, Meaning::e4m3},
      {"float8_e5m2", 1, 1, 1, {{0, 8}}, {}, {}, Meaning::e5m2},
  }};
  // clang-format on
}

#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
constexpr Table whole_table = table();
static constexpr const auto& all = whole_table.rows;
#endif

TENON_HOST_DEVICE constexpr float power_of_two(int exponent) {
  float result = 1;
  float factor = exponent < 0 ? 0.5F : 2.0F;
  for (int rest = exponent < 0 ? -exponent : exponent; rest != 0; rest /= 2) {
    if (rest % 2 != 0) result *= factor;
    if (rest > 1) factor *= factor;
  }
  return result;
}

/// What an element's bits stand for, unless they are an integer.
TENON_HOST_DEVICE constexpr float value_of(Meaning meaning, int bits) {
  if (meaning == Meaning::iq4 || meaning == Meaning::e2m1) {
    // Sixteen signed bytes each, from the lowest on. The second has twice the floats of 4 bits.
    const unsigned long long iq4 = bits < 8 ? 0xF6EADDCFBFAD9881 : 0x7159453526190D01;
    const unsigned long long e2m1 = bits < 8 ? 0x0C08060403020100 : 0xF4F8FAFCFDFEFF00;
    const unsigned long long half = meaning == Meaning::iq4 ? iq4 : e2m1;
    return static_cast<signed char>(half >> (bits % 8 * 8));
  }
  const int digits = meaning == Meaning::e4m3 ? 3 : 2;
  const int rest = bits & 0x7F;
  const int exponent = rest >> digits;
  const int whole = (rest & ((1 << digits) - 1)) | (exponent != 0 ? 1 << digits : 0);
  float magnitude = static_cast<float>(whole) *
                    power_of_two((exponent != 0 ? exponent : 1) - (digits == 3 ? 7 : 15) - digits);
  if (digits == 2 && rest == 0x7C) magnitude = __builtin_bit_cast(float, 0x7F800000U);
  if (rest > (digits == 3 ? 0x7E : 0x7C)) magnitude = __builtin_bit_cast(float, 0x7FC00000U);
  return bits > 0x7F ? -magnitude : magnitude;
}

// The interleaved form, which products read fastest. Rows go in panels, whose blocks take turns in
// pieces of up to four bytes. Its name is the encoding's, and "x16".

constexpr int panel_rows = 16;

/// The bytes of a block that stay together.
struct Piece {
  int start;
  int size;
};

/// An encoding of single elements as one of blocks, as the interleaved form has it.
TENON_HOST_DEVICE constexpr Encoding in_blocks(Encoding encoding) {
  if (encoding.elements == 1) encoding.elements = encoding.bytes = encoding.group = 32;
  return encoding;
}

TENON_HOST_DEVICE constexpr Piece piece_at(const Encoding& encoding, int byte) {
  const Field fields[] = {encoding.codes.low, encoding.codes.high};
  for (const Field& field : fields) {
    const int inside = byte - field.offset;
    if (inside >= 0 && inside < encoding.elements * field.width / 8)
      return {byte - (inside % 4), 4};
  }
  const Factor factors[] = {encoding.scale, encoding.minimum};
  for (const Factor& factor : factors) {
    const int size = bytes_in(factor.real);
    if (byte >= factor.offset && byte < factor.offset + size) return {factor.offset, size};
  }
  return {byte, 1};
}

/// Where a byte of one row's block lies among the blocks of its panel.
TENON_HOST_DEVICE constexpr int interleaved_byte(const Encoding& encoding, int row, int byte) {
  const Piece piece = piece_at(encoding, byte);
  return (piece.start * panel_rows) + (row * piece.size) + byte - piece.start;
}

// Decoding one element. `bytes(i)` gives a block's byte.

template <class Bytes>
TENON_HOST_DEVICE constexpr int integer_at(const Integers& integers, const Bytes& bytes,
                                           int index) {
  const auto bits = [&](const Field& field) {
    if (field.width == 0) return 0;
    const Place place = field.place(index);
    return (bytes(place.byte) >> place.shift) & ((1 << field.width) - 1);
  };
  const int whole = bits(integers.low) | (bits(integers.high) << integers.low.width);
  return (integers.is_signed ? whole ^ 0x80 : whole) - integers.bias;
}

template <class Bytes>
TENON_HOST_DEVICE constexpr float code_at(const Encoding& encoding, const Bytes& bytes, int index) {
  const int whole = integer_at(encoding.codes, bytes, index);
  return encoding.meaning == Meaning::integer ? static_cast<float>(whole)
                                              : value_of(encoding.meaning, whole);
}

/// `widen(bits, real)` gives the float16 or float32 with those bits.
template <class Bytes, class Widen>
TENON_HOST_DEVICE constexpr float factor_at(const Factor& factor, const Bytes& bytes, int group,
                                            const Widen& widen) {
  unsigned bits = 0;
  for (int i = bytes_in(factor.real); i-- > 0;) {
    bits = (bits << 8) | bytes(factor.offset + i);
  }
  const float real = factor.real == Real::power_of_two ? power_of_two(static_cast<int>(bits) - 128)
                                                       : widen(bits, factor.real);
  if (factor.multiples.low.width == 0) return real;
  return real * static_cast<float>(integer_at(factor.multiples, bytes, group));
}

/// What the elements of a group share.
struct Group {
  float scale = 1;
  float minimum = 0;

  [[nodiscard]] TENON_HOST_DEVICE constexpr float decode(float code) const {
    return (scale * code) - minimum;
  }
};

template <class Bytes, class Widen>
TENON_HOST_DEVICE constexpr Group group_at(const Encoding& encoding, const Bytes& bytes, int index,
                                           const Widen& widen) {
  Group group;
  if (encoding.scale.real != Real::none)
    group.scale = factor_at(encoding.scale, bytes, index, widen);
  if (encoding.minimum.real != Real::none)
    group.minimum = factor_at(encoding.minimum, bytes, index, widen);
  if (encoding.adds_minimum) group.minimum = -group.minimum;
  return group;
}

}  // namespace tenon::encodings
