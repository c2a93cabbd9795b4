// ONNX Runtime's MatMulNBits, whose weight stays narrow wherever one of Tenon's encodings can hold
// it.
#include <tenon/encodings.hpp>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

/// Each byte's fields of so many bits, from the lowest, along the last axis.
Tensor bit_fields(const Call& c, const Tensor& bytes, std::int64_t rows, std::int64_t bits) {
  const Tensor shifts = c.runtime().arange(0, 8, bits, DType::uint8, bytes.device());
  return reshape((reshape(bytes, {rows, -1, 1}) >> shifts) & ((1 << bits) - 1), {rows, -1});
}

std::string encoding_of(const Call& c) {
  return std::string(c.count("bits", 4) == 8 ? "affine8" : "affine4") +
         (c.count("N") % encodings::panel_rows == 0 ? "x16" : "");
}

/// The weight as (N, K), in floats or else encoded.
Tensor block_weight(const Call& c) {
  constexpr std::int64_t encoded_block = 32;
  const std::int64_t rows = c.count("N");
  const std::int64_t depth = c.count("K");
  const std::int64_t bits = c.count("bits", 4);
  const std::int64_t block = c.count("block_size");
  require(bits == 2 || bits == 4 || bits == 8, "its weights must have 2, 4 or 8 bits");
  const std::int64_t count = (depth + block - 1) / block;
  const std::int64_t zeros_in_row =
      c.has(3) && c[3].dtype() == DType::uint8 ? ((count * bits) + 7) / 8 : count;
  require(c[2].size() == rows * count &&
              c[1].size() * 8 / bits == product_of({rows, count, block}) &&
              (!c.has(3) || c[3].size() == rows * zeros_in_row),
          "its weight, scales and zero points must each have a block for every block_size of K, in "
          "N rows");
  const Tensor scales = reshape(c[2], {rows, count, 1});
  const Tensor codes = reshape(bit_fields(c, c[1], rows, bits), {rows, count, block});
  Tensor zeros = c.full(scales.shape(), 1 << (bits - 1), DType::uint8);
  if (c.has(3)) {
    const Tensor all =
        c[3].dtype() == DType::uint8 ? bit_fields(c, c[3], rows, bits) : reshape(c[3], {rows, -1});
    zeros = expand_dims(slice(all, 1, {.stop = count}), 2);
  }
  if (zeros.dtype() != DType::uint8 || block % encoded_block != 0 || depth % encoded_block != 0) {
    return slice(reshape((codes - converted(zeros, scales.dtype())) * scales, {rows, -1}), 1,
                 {.stop = depth});
  }
  Tensor blocks = reshape(codes, {rows, -1, encoded_block});
  if (bits != 8) blocks = slice(blocks, 2, {.stop = 16}) | (slice(blocks, 2, {.start = 16}) << 4);
  const Tensor factors =
      concat({reinterpret(astype(scales, DType::float32), DType::uint8), zeros}, 2);
  const Tensor whole = concat({blocks, repeat(factors, block / encoded_block, 1)}, 2);
  const Tensor bytes = reshape(slice(whole, 1, {.stop = depth / encoded_block}), {rows, -1});
  return interleave({bytes, bits == 8 ? "affine8" : "affine4"}).bytes;
}

Tensor block_product(const Call& c) {
  if (c[1].dtype() != DType::uint8) return linear(c[0], c[1], c.optional(5));
  // The file asks for 8-bit activations by this level.
  return quantized_matmul(c[0], {c[1], encoding_of(c)},
                          {c.optional(5), c.integer("accuracy_level", 0) == 4});
}

}  // namespace

void add_block_weights(Table& table) {
  table.add("com.microsoft.MatMulNBits", block_product,
            {.settings = {2, 3},
             .preparations = {{1, {2, 3}, function_of(block_weight)}},
             .lacking_inputs = {4}});
}

}  // namespace tenon::onnx
