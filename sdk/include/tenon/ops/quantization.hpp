// Narrow weights: block-quantised and 8-bit floating matrices, and products with them.
#pragma once

#include <optional>
#include <string>
#include <tenon/call.hpp>

namespace tenon {

/// Numbers in an encoding, such as "q4_0". The last axis of the uint8 `bytes` holds a row's blocks.
struct Encoded {
  Tensor bytes;
  std::string encoding;
};

/// The numbers, computed in float32 and then rounded to `dtype`.
inline Tensor dequantize(const Encoded& x, DType dtype = DType::float32) {
  using detail::box;
  return detail::invoke<"dequantize">({box(x.bytes)},
                                      {{"encoding", box(x.encoding)}, {"dtype", box(dtype)}});
}

/// To "q8_0" or "q4_0", with the bytes that ggml gives. Rows must have a multiple of 32 elements.
inline Encoded quantize(const Tensor& x, const std::string& encoding) {
  using detail::box;
  return {detail::invoke<"quantize">({box(x)}, {{"encoding", box(encoding)}}), encoding};
}

/// The same matrix in the order of bytes that products read fastest, so that a backend need keep no
/// second copy. Without a multiple of 16 rows and of 32 columns, it is returned as it is.
inline Encoded interleave(const Encoded& weight) {
  using detail::box;
  const Tensor& bytes = weight.bytes;
  if (weight.encoding.ends_with("x16") || bytes.ndim() != 2 || bytes.size(0) % 16 != 0 ||
      (weight.encoding.starts_with("float8") && bytes.size(1) % 32 != 0)) {
    return weight;
  }
  return {detail::invoke<"interleave">({box(bytes)}, {{"encoding", box(weight.encoding)}}),
          weight.encoding + "x16"};
}

struct QuantizedMatmulOptions {
  Tensor bias{};
  /// Rounds each 32 elements of x to 8 bits with a scale, which is faster. Gradients ignore that.
  bool int8_activations = false;
};

/// x @ transpose(weight) + bias, as `linear` has it, computed in float32. Gradients flow to x and
/// the bias.
inline Tensor quantized_matmul(const Tensor& x, const Encoded& weight,
                               const QuantizedMatmulOptions& options = {}) {
  using detail::box;
  return detail::invoke<"quantized_matmul">(
      {box(x), box(weight.bytes), box(options.bias)},
      {{"encoding", box(weight.encoding)}, {"int8_activations", box(options.int8_activations)}});
}

/// The rows of an encoded matrix at `indices`, in float32. A negative index is out of range.
inline Tensor quantized_embedding(const Encoded& weight, const Tensor& indices) {
  using detail::box;
  return detail::invoke<"quantized_embedding">({box(weight.bytes), box(indices)},
                                               {{"encoding", box(weight.encoding)}});
}

/// (x - x_zero) @ (weight - weight_zero) of int8 or uint8, exactly, in int32. The weight is a
/// matrix. x has one zero point, and the weight one or one for each column.
inline Tensor integer_matmul(const Tensor& x, const Tensor& weight, const Tensor& x_zero = {},
                             const Tensor& weight_zero = {}) {
  using detail::box;
  return detail::invoke<"integer_matmul">({box(x), box(weight), box(x_zero), box(weight_zero)});
}

}  // namespace tenon
