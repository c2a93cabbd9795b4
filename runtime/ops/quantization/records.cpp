// The records of the ops on narrow weights.
#include "ops/networks/networks.hpp"
#include "ops/networks/operands.hpp"
#include "ops/quantization/decoding.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

using encodings::Choice;

constexpr std::int64_t block_length = 32;
constexpr DTypeSet up_to_float32 = DType::float16 | DType::bfloat16 | DType::float32;
constexpr DTypeSet byte_dtypes = DType::int8 | DType::uint8;

TensorSpec dequantize_spec(const TensorSpec& bytes, const std::string& encoding, DType dtype) {
  if (!dtypes::floating.contains(dtype))
    fail(ErrorCode::dtype, "it gives a floating dtype, and not {}", dtype);
  return {decoded_shape(bytes.shape, Choice(encoding)), dtype};
}

void check_whole_blocks(const Shape& x) {
  if (x.empty() || x[-1] % block_length != 0) {
    fail(ErrorCode::shape, "x is {}, but its last axis must have a multiple of 32 elements", x);
  }
}

Tensor blocks_of(const Tensor& x) {
  return reshape(converted(x, DType::float32), {x.size() / block_length, block_length});
}

TensorSpec quantize_spec(const TensorSpec& x, const std::string& encoding) {
  choice_of("encoding", encoding, {"q8_0", "q4_0"});
  check_whole_blocks(x.shape);
  return {extended(leading(x.shape, 1),
                   {x.shape[-1] / block_length * Choice(encoding).encoding().bytes}),
          DType::uint8};
}

/// The element of the largest magnitude becomes 127 in size, or in 4 bits -8.
Tensor define_quantize(const Tensor& x, const std::string& encoding) {
  const Tensor blocks = blocks_of(x.detach());
  const Tensor peak = take_along_axis(blocks, argmax(abs(blocks), -1, {.keepdims = true}), -1);
  const Tensor scale = encoding == "q8_0" ? abs(peak) / 127 : peak / -8;
  const Tensor steps = blocks * where(scale == 0, 0, 1 / scale);
  Tensor codes;
  if (encoding == "q8_0") {
    // Halves go away from zero.
    const Tensor whole = trunc(steps);
    codes = reinterpret(astype(whole + trunc((steps - whole) * 2), DType::int8), DType::uint8);
  } else {
    const Tensor nibbles = astype(minimum(steps + 8.5, 15), DType::uint8);
    codes = slice(nibbles, 1, {.stop = 16}) | (slice(nibbles, 1, {.start = 16}) << 4);
  }
  return reshape(concat({reinterpret(astype(scale, DType::float16), DType::uint8), codes}, 1),
                 quantize_spec({x.shape(), x.dtype()}, encoding).shape);
}

TensorSpec interleave_spec(const TensorSpec& bytes, const std::string& encoding) {
  Choice choice(encoding);
  if (std::exchange(choice.is_interleaved, true))
    fail(ErrorCode::invalid_argument, "{} is interleaved already", encoding);
  std::ignore = decoded_shape(bytes.shape, choice);
  return bytes;
}

Tensor define_interleave(const Tensor& bytes, const std::string& name) {
  const encodings::Encoding encoding = in_blocks(Choice(name).encoding());
  const std::vector<std::int64_t> places = interleaved_order(encoding);
  std::vector<std::int64_t> sources(places.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    sources[static_cast<std::size_t>(places[i])] = static_cast<std::int64_t>(i);
  const std::int64_t panels = bytes.size(0) / encodings::panel_rows;
  const std::int64_t blocks = bytes.size(1) / encoding.bytes;
  const Tensor side_by_side =
      moveaxis(reshape(bytes, {panels, encodings::panel_rows, blocks, encoding.bytes}), 1, 2);
  return reshape(take(reshape(side_by_side, {panels, blocks, std::ssize(places)}),
                      bytes.runtime().asarray(sources, {}, bytes.device()), 2),
                 bytes.shape());
}

Shape matrix_shape(const TensorSpec& weight, const std::string& encoding) {
  if (weight.shape.size() != 2)
    fail(ErrorCode::shape, "the weight's bytes are {}, but must be a matrix", weight.shape);
  return decoded_shape(weight.shape, Choice(encoding));
}

TensorSpec quantized_product_spec(const TensorSpec& x, const TensorSpec& weight, const Tensor& bias,
                                  const std::string& encoding, bool int8_activations) {
  const Shape matrix = matrix_shape(weight, encoding);
  if (x.shape.empty() || x.shape[-1] != matrix[1]) {
    fail(ErrorCode::shape, "x is {}, but its last axis must have the {} inputs of the weight {}",
         x.shape, matrix[1], matrix);
  }
  if (bias.defined() && bias.shape() != Shape{matrix[0]}) {
    fail(ErrorCode::shape, "the bias is {}, but the weight {} has {} outputs", bias.shape(), matrix,
         matrix[0]);
  }
  if (int8_activations) check_whole_blocks(x.shape);
  return {extended(leading(x.shape, 1), {matrix[0]}), x.dtype};
}

/// A block that is not all finite becomes NaN.
Tensor rounded_to_bytes(const Tensor& x) {
  const Tensor blocks = blocks_of(x);
  const Tensor scale = max(abs(blocks), -1, {.keepdims = true}) / 127;
  return reshape(clip(round(blocks / where(scale == 0, 1, scale)), -127, 127) * scale, x.shape());
}

Tensor define_quantized_product(const Tensor& x, const Tensor& bytes, const Tensor& bias,
                                const std::string& encoding, bool int8_activations) {
  const Encoded weight{bytes, encoding};
  if (x.dtype() != DType::float32 || (bias.defined() && bias.dtype() != DType::float32)) {
    const Tensor wide_bias = bias.defined() ? converted(bias, DType::float32) : bias;
    return converted(
        quantized_matmul(converted(x, DType::float32), weight, {wide_bias, int8_activations}),
        x.dtype());
  }
  if (int8_activations) return quantized_matmul(rounded_to_bytes(x), weight, {bias});
  return linear(x, dequantize(weight), bias);
}

Tensor activations_gradient(const Tensor& grad, Unused, const Tensor& bytes, Unused,
                            const std::string& encoding) {
  return matmul(grad, dequantize({bytes, encoding}));
}

TensorSpec quantized_rows_spec(const TensorSpec& weight, const TensorSpec& indices,
                               const std::string& encoding) {
  return {extended(indices.shape, {matrix_shape(weight, encoding)[1]}), DType::float32};
}

Tensor define_quantized_rows(const Tensor& bytes, const Tensor& indices, const std::string& name) {
  const Choice choice(name);
  const Tensor rows = reshape(indices, {indices.size()});
  // The first lookup refuses an index that is out of range by its own number.
  const auto checked = [&] {
    return reshape(
        embedding(
            expand_dims(bytes.runtime().arange(bytes.size(0), DType::int64, bytes.device()), 1),
            rows),
        rows.shape());
  };
  const Tensor chosen = choice.is_interleaved ? plain_rows(bytes, choice.encoding(), checked())
                                              : embedding(bytes, rows);
  const Tensor numbers = dequantize({chosen, encodings::all[choice.index].name});
  return reshape(numbers, extended(indices.shape(), {numbers.size(1)}));
}

TensorSpec integer_product_spec(const TensorSpec& x, const TensorSpec& weight, const Tensor& x_zero,
                                const Tensor& weight_zero) {
  if (x.shape.empty() || weight.shape.size() != 2 || x.shape[-1] != weight.shape[0]) {
    fail(ErrorCode::shape, "x is {} and the weight {}, but they must be (..., K) and (K, N)",
         x.shape, weight.shape);
  }
  if (x_zero.defined()) check_broadcast("x_zero", x_zero.shape(), "shape", {});
  if (weight_zero.defined())
    check_broadcast("weight_zero", weight_zero.shape(), "columns", {weight.shape[1]});
  return {extended(leading(x.shape, 1), {weight.shape[1]}), DType::int32};
}

Tensor define_integer_product(const Tensor& x, const Tensor& weight, const Tensor& x_zero,
                              const Tensor& weight_zero) {
  const auto centred = [](const Tensor& values, const Tensor& zero) {
    const Tensor wide = astype(values, DType::int32);
    return zero.defined() ? wide - zero : wide;
  };
  return matmul(centred(x, x_zero), centred(weight, weight_zero));
}

/// Bytes under 60 make no float16 larger than 1.
constexpr std::pair<double, double> modest_bytes{0, 59};

}  // namespace

void register_quantization(Registry& registry) {
  OpBuilder& decoding =
      registry.op("dequantize", "The numbers that some bytes hold in an encoding.")
          .input("bytes")
          .attribute<std::string>("encoding")
          .attribute("dtype", DType::float32)
          .dtypes(DType::uint8)
          .shape(dequantize_spec)
          .define([](const Tensor& bytes, const std::string& encoding, DType dtype) {
            return converted(decode(bytes, Choice(encoding)), dtype);
          });

  registry.op("quantize", "The bytes of x in the encoding q8_0 or q4_0.")
      .input("x")
      .attribute<std::string>("encoding")
      .dtypes(dtypes::floating)
      .shape(quantize_spec)
      .define(define_quantize)
      .sample({.shapes = {{2, 32}}, .attributes = {{"encoding", "q8_0"}}})
      .sample({.shapes = {{64}}, .attributes = {{"encoding", "q4_0"}}});

  registry
      .op("interleave", "The bytes of an encoded matrix in the interleaved form of its encoding.")
      .input("bytes")
      .attribute<std::string>("encoding")
      .dtypes(DType::uint8)
      .shape(interleave_spec)
      .define(define_interleave)
      .sample({.shapes = {{32, 44}}, .attributes = {{"encoding", "q5_0"}}, .low = 0, .high = 255});

  OpBuilder& product =
      registry
          .op("quantized_matmul", "x @ transpose(weight) + bias for an encoded weight, in float32.")
          .input("x")
          .input("weight", DType::uint8)
          .optional_input("bias")
          .attribute<std::string>("encoding")
          .attribute("int8_activations", false)
          .dtypes(up_to_float32)
          .shape(quantized_product_spec)
          .define(define_quantized_product)
          .gradient("x", activations_gradient)
          .gradient("bias", pass_on)
          .batch(batch_input<0>)
          .sample({.shapes = {{2, 32}, {16, 18}, {16}},
                   .attributes = {{"encoding", "q4_0x16"}},
                   .ranges = {{-2, 2}, {0, 44}}});

  for (const encodings::Encoding& own : encodings::all) {
    const encodings::Encoding encoding = in_blocks(own);
    const Attributes attributes{{"encoding", encoding.name}};
    decoding.sample(
        {.shapes = {{3, encoding.bytes}}, .attributes = attributes, .low = 0, .high = 255});
    // The gradient check's cost grows with the square of a sample's size.
    if (encoding.elements > block_length) continue;
    product.sample({.shapes = {{encoding.elements}, {3, encoding.bytes}},
                    .attributes = attributes,
                    .ranges = {{-2, 2}, {0, 36}}});
  }
  decoding.sample({.shapes = {{16, 40}},
                   .attributes = {{"encoding", "q4_1x16"}, {"dtype", DType::float16}},
                   .ranges = {modest_bytes}});

  registry.op("quantized_embedding", "The rows of an encoded matrix at some indices, in float32.")
      .input("weight")
      .input("indices", dtypes::integer)
      .attribute<std::string>("encoding")
      .dtypes(DType::uint8)
      .shape(quantized_rows_spec)
      .define(define_quantized_rows)
      .sample({.shapes = {{5, 34}, {2, 3}},
               .attributes = {{"encoding", "q8_0"}},
               .ranges = {modest_bytes, {0, 4}}})
      .sample({.shapes = {{32, 36}, {3}},
               .attributes = {{"encoding", "q4_0x16"}},
               .ranges = {modest_bytes, {0, 31}}});

  registry
      .op("integer_matmul", "(x - x_zero) @ (weight - weight_zero) of 8-bit integers, in int32.")
      .input("x")
      .input("weight", byte_dtypes)
      .optional_input("x_zero", byte_dtypes)
      .optional_input("weight_zero", byte_dtypes)
      .dtypes(byte_dtypes)
      .shape(integer_product_spec)
      .define(define_integer_product)
      .sample({.shapes = {{2, 5}, {5, 3}}, .low = -128, .high = 127})
      .sample({.shapes = {{3, 2, 40}, {40, 17}, {}, {17}}, .low = -128, .high = 127});
}

}  // namespace tenon::ops
