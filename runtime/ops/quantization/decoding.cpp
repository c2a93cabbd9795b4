// The shapes of encoded tensors, and their decoding in ordinary ops.
#include "ops/quantization/decoding.hpp"

#include "ops/networks/operands.hpp"

namespace tenon::ops {
namespace {

using namespace encodings;

/// `function` of 0, 1, 2 and so on, beside another tensor.
template <class Function>
Tensor tabulated(const Tensor& other, int length, const Function& function) {
  std::vector<decltype(function(0))> values(static_cast<std::size_t>(length));
  for (int i = 0; i < length; ++i) values[static_cast<std::size_t>(i)] = function(i);
  return other.runtime().asarray(values, {}, other.device());
}

// These take blocks as rows, and give a row of numbers for each.

Tensor bits_of(const Tensor& blocks, const Field& field, int length) {
  Tensor bytes =
      take(blocks, tabulated(blocks, length, [&](int i) { return field.place(i).byte; }), 1);
  if (field.width == 8) return bytes;
  const auto shift = [&](int i) { return static_cast<std::uint8_t>(field.place(i).shift); };
  return (bytes >> tabulated(blocks, length, shift)) & ((1 << field.width) - 1);
}

Tensor unbiased_bits(const Tensor& blocks, const Integers& integers, int length) {
  const Tensor low = bits_of(blocks, integers.low, length);
  if (integers.high.width != 0)
    return low | (bits_of(blocks, integers.high, length) << integers.low.width);
  return integers.is_signed ? low ^ 0x80 : low;
}

Tensor integers_of(const Tensor& blocks, const Integers& integers, int length) {
  return astype(unbiased_bits(blocks, integers, length), DType::float32) - integers.bias;
}

Tensor look_up(const Tensor& table, const Tensor& indices) {
  return reshape(take(table, reshape(indices, {indices.size()}), 0), indices.shape());
}

Tensor factor_of(const Tensor& blocks, const Factor& factor, int groups) {
  const auto bytes = [&](int length) {
    return clone(slice(blocks, 1, {factor.offset, factor.offset + length}));
  };
  const auto as_real = [&](DType dtype) {
    return astype(reinterpret(bytes(static_cast<int>(size_of(dtype))), dtype), DType::float32);
  };
  const Tensor real =
      factor.real == Real::power_of_two
          ? look_up(tabulated(blocks, 256, [](int bits) { return power_of_two(bits - 128); }),
                    bytes(1))
          : as_real(factor.real == Real::float16 ? DType::float16 : DType::float32);
  return expand_dims(
      factor.multiples.low.width != 0 ? real * integers_of(blocks, factor.multiples, groups) : real,
      -1);
}

Tensor codes_of(const Tensor& blocks, const Encoding& encoding) {
  if (encoding.meaning == Meaning::integer)
    return integers_of(blocks, encoding.codes, encoding.elements);
  const auto value = [&](int bits) { return value_of(encoding.meaning, bits); };
  return look_up(tabulated(blocks, 1 << encoding.codes.low.width, value),
                 unbiased_bits(blocks, encoding.codes, encoding.elements));
}

}  // namespace

Shape decoded_shape(const Shape& bytes, const Choice& choice) {
  const Encoding encoding = choice.encoding();
  if (bytes.empty() || bytes[-1] % encoding.bytes != 0) {
    fail(ErrorCode::shape,
         "the bytes are {}, but their last axis must hold whole blocks of {}, {} bytes each", bytes,
         std::string_view(encoding.name), encoding.bytes);
  }
  if (choice.is_interleaved && (bytes.size() != 2 || bytes[0] % panel_rows != 0)) {
    fail(ErrorCode::shape,
         "the bytes are {}, but interleaved ones are a matrix of a multiple of {} rows", bytes,
         panel_rows);
  }
  Shape shape = bytes;
  if (__builtin_mul_overflow(bytes[-1] / encoding.bytes, encoding.elements, &shape[-1])) {
    fail(ErrorCode::shape, "the bytes {} hold rows of more than 2^63 numbers", bytes);
  }
  return shape;
}

std::vector<std::int64_t> interleaved_order(const Encoding& encoding) {
  std::vector<std::int64_t> order(static_cast<std::size_t>(panel_rows) * encoding.bytes);
  for (int i = 0; std::int64_t& place : order) {
    place = interleaved_byte(encoding, i / encoding.bytes, i % encoding.bytes);
    ++i;
  }
  return order;
}

Tensor plain_rows(const Tensor& bytes, const Encoding& encoding, const Tensor& rows) {
  const std::int64_t blocks = bytes.size(1) / encoding.bytes;
  const Tensor order =
      reshape(bytes.runtime().asarray(interleaved_order(encoding), {}, bytes.device()),
              {panel_rows, 1, encoding.bytes});
  const Tensor panels =
      reshape(bytes, {bytes.size(0) / panel_rows, blocks, panel_rows * encoding.bytes});
  return reshape(take_along_axis(take(panels, floor_divide(rows, panel_rows), 0),
                                 take(order, rows % panel_rows, 0), 2),
                 {rows.size(), bytes.size(1)});
}

Tensor decode(const Tensor& bytes, const Choice& choice) {
  const Encoding encoding = choice.encoding();
  const std::int64_t block_count = bytes.size() / encoding.bytes;
  Tensor blocks = reshape(bytes, {block_count, encoding.bytes});
  if (choice.is_interleaved) {
    const Shape panels{bytes.size(0) / panel_rows, bytes.size(1) / encoding.bytes,
                       panel_rows * encoding.bytes};
    const Tensor order = bytes.runtime().asarray(interleaved_order(encoding), {}, bytes.device());
    const Tensor sorted = reshape(take(reshape(bytes, panels), order, 2),
                                  {panels[0], panels[1], panel_rows, encoding.bytes});
    blocks = reshape(moveaxis(sorted, 2, 1), blocks.shape());
  }
  const int groups = encoding.elements / encoding.group;
  Tensor values = reshape(codes_of(blocks, encoding), {block_count, groups, encoding.group});
  if (encoding.scale.real != Real::none)
    values = factor_of(blocks, encoding.scale, groups) * values;
  if (encoding.minimum.real != Real::none) {
    const Tensor minimum = factor_of(blocks, encoding.minimum, groups);
    values = encoding.adds_minimum ? values + minimum : values - minimum;
  }
  return reshape(values, decoded_shape(bytes.shape(), choice));
}

}  // namespace tenon::ops
