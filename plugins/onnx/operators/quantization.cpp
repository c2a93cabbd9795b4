// Quantized operators, of the default domain and of ONNX Runtime. Their sums of integers are exact.
#include "operators/convolution.hpp"
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

/// A scale or a zero point, in a shape that broadcasts against x: one for all, for each index of an
/// axis, or for each block of those.
Tensor spread_over(const Tensor& parameter, const Tensor& x, std::int64_t axis,
                   std::int64_t block = 0) {
  if (block > 0)
    return take(parameter,
                floor_divide(x.runtime().arange(x.size(axis), DType::int64, x.device()), block),
                axis);
  if (parameter.size() == 1) return reshaped(parameter, {});
  return parameter.ndim() == 1 ? along(parameter, axis, x.ndim()) : parameter;
}

/// Input `i` less its zero point, which is exact in the dtype.
Tensor centered_input(const Call& c, std::size_t i, std::size_t zero, std::int64_t axis,
                      DType dtype = DType::int32) {
  const Tensor x = converted(c[i], dtype);
  return c.has(zero) ? x - converted(spread_over(c[zero], x, axis), dtype) : x;
}

/// Rounds to the nearest, and saturates.
Tensor quantized(const Tensor& x, const Tensor& scale, const Tensor& zero, DType dtype) {
  const Tensor steps = round(widened(x) / scale);
  return astype(zero.defined() ? steps + zero : steps, dtype);
}

/// By the scale at input `i`, and the zero point after it.
Tensor requantized(const Call& c, const Tensor& x, std::size_t i, DType otherwise) {
  const Tensor zero = c.has(i + 1) ? reshaped(c[i + 1], {}) : Tensor();
  return quantized(x, reshaped(c[i], {}), zero, zero.defined() ? zero.dtype() : otherwise);
}

/// Input `i`, which its scale and its zero point follow.
Tensor dequantized(const Call& c, std::size_t i) {
  return centered_input(c, i, i + 2, 0) * reshaped(c[i + 1], {});
}

Tensor linear_parameter(const Call& c, std::size_t i) {
  return c.has(i) ? spread_over(c[i], c[0], c.integer("axis", 1), c.integer("block_size", 0))
                  : Tensor();
}

Tensor quantize_linear(const Call& c) {
  const DType dtype = c.has(2) ? c[2].dtype() : c.dtype("output_dtype", DType::uint8);
  const DType precision = c.dtype("precision", c[1].dtype());
  const Tensor steps = converted(c[0], precision) / converted(linear_parameter(c, 1), precision);
  return quantized(steps, c.full({}, 1, DType::float32), linear_parameter(c, 2), dtype);
}

Tensor dequantize_linear(const Call& c) {
  const Tensor x = converted(c[0], DType::int32);
  const Tensor steps = c.has(2) ? x - converted(linear_parameter(c, 2), DType::int32) : x;
  return converted(astype(steps, DType::float32) * linear_parameter(c, 1),
                   c.dtype("output_dtype", c[1].dtype()));
}

Items dynamic_quantize(const Call& c) {
  const Tensor x = c[0];
  const Tensor none = c.full({}, 0, x.dtype());
  const Tensor low = x.size() == 0 ? none : minimum(min(x), 0);
  const Tensor high = x.size() == 0 ? none : maximum(max(x), 0);
  const Tensor scale = where(high == low, 1, (high - low) / 255);
  const Tensor zero = quantized(-low, scale, {}, DType::uint8);
  return {quantized(x, scale, zero, DType::uint8), scale, zero};
}

/// For a preparation: a weight less its zero point.
template <std::size_t input, std::size_t zero, std::int64_t axis>
Operator::Preparation centered_weight() {
  return {input, {zero}, function_of([](const Call& c) {
            return centered_input(c, input, zero, axis, DType::int16);
          })};
}

Tensor quantized_product(const Call& c) {
  const Tensor sums = matmul(centered_input(c, 0, 2, -2), c[3]);
  const Tensor scale = widened(spread_over(c[1], sums, -2)) * widened(spread_over(c[4], sums, -1));
  return requantized(c, astype(sums, DType::float32) * scale, 6, DType::uint8);
}

Tensor quantized_convolution(const Call& c) {
  const Tensor sums = convolve(c, centered_input(c, 0, 2, 1), c[3], c.optional(8));
  return requantized(c, sums * (spread_over(c[1], sums, 1) * spread_over(c[4], sums, 1)), 6,
                     DType::uint8);
}

Tensor scaled_product(const Tensor& a, const Tensor& a_scale, const Tensor& b,
                      const Tensor& b_scale, const Tensor& bias) {
  const Tensor y = astype(matmul(a, b), DType::float32) * (a_scale * b_scale);
  return converted(bias.defined() ? y + bias : y, b_scale.dtype());
}

Tensor dynamic_product(const Call& c) {
  const Items a = dynamic_quantize(c);
  return scaled_product(astype(a[0].tensor, DType::int32) - a[2].tensor, a[1].tensor, c[1], c[2],
                        c.optional(4));
}

Tensor quantized_gemm(const Call& c) {
  const Tensor a = centered_input(c, 0, 2, 0);
  const Tensor sums =
      matmul(c.flag("transA") ? matrix_transpose(a) : a,
             c.flag("transB") ? matrix_transpose(c[3]) : c[3], {.addend = c.optional(6)});
  const Tensor y = sums * (c[1] * c[4] * c.real("alpha", 1));
  return c.has(7) ? requantized(c, y, 7, DType::uint8) : y;
}

Tensor quantized_concat(const Call& c) {
  std::vector<Tensor> parts;
  for (std::size_t i = 2; i < c.input_count(); i += 3) parts.push_back(dequantized(c, i));
  return requantized(c, concat(parts, c.integer("axis")), 0, DType::uint8);
}

Tensor quantized_global_average(const Call& c) {
  const std::int64_t first = c.flag("channels_last") ? 1 : 2;
  return requantized(
      c, mean(dequantized(c, 0), range_of(first, first + c[0].ndim() - 2), {.keepdims = true}), 3,
      c[0].dtype());
}

/// Each byte's fields of so many bits, from the lowest, along the last axis.
Tensor bit_fields(const Call& c, const Tensor& bytes, std::int64_t rows, std::int64_t bits) {
  const Tensor shifts = c.runtime().arange(0, 8, bits, DType::uint8, bytes.device());
  return reshape((reshape(bytes, {rows, -1, 1}) >> shifts) & ((1 << bits) - 1), {rows, -1});
}

/// MatMulNBits's weight as (N, K), from blocks along K.
Tensor block_weight(const Call& c) {
  const std::int64_t rows = c.count("N");
  const std::int64_t bits = c.count("bits", 4);
  const std::int64_t block = c.count("block_size");
  require(bits == 2 || bits == 4 || bits == 8, "its weights must have 2, 4 or 8 bits");
  const Tensor scales = reshape(c[2], {rows, -1, 1});
  Tensor zeros = c.full({}, 1 << (bits - 1), scales.dtype());
  if (c.has(3)) {
    const Tensor all =
        c[3].dtype() == DType::uint8 ? bit_fields(c, c[3], rows, bits) : reshape(c[3], {rows, -1});
    zeros = expand_dims(converted(slice(all, 1, {.stop = scales.size(1)}), scales.dtype()), 2);
  }
  const Tensor weight =
      (reshape(bit_fields(c, c[1], rows, bits), {rows, scales.size(1), block}) - zeros) * scales;
  return slice(reshape(weight, {rows, -1}), 1, {.stop = c.count("K")});
}

/// Their floating inputs are scales.
Operator with_weight(Operator::Preparation preparation) {
  return {.settings = {1, 2, 3, 4, 6, 7}, .preparations = {std::move(preparation)}};
}

}  // namespace

void add_quantization(Table& table) {
  const Operator quantizes{.settings = {1}, .type_attribute = "output_dtype"};
  const Operator dequantizes{
      .settings = {1}, .type_attribute = "output_dtype", .takes_packed = true};
  table.add(
      "ConvInteger",
      [](const Call& c) { return convolve(c, centered_input(c, 0, 2, 1), c[1], {}); },
      with_weight(centered_weight<1, 3, 0>()));
  table.add("DequantizeLinear", dequantize_linear, dequantizes);
  table.add("DynamicQuantizeLinear", dynamic_quantize);
  table.add(
      "MatMulInteger", [](const Call& c) { return matmul(centered_input(c, 0, 2, -2), c[1]); },
      with_weight(centered_weight<1, 3, -1>()));
  table.add("QLinearConv", quantized_convolution, with_weight(centered_weight<3, 5, 0>()));
  table.add("QLinearMatMul", quantized_product, with_weight(centered_weight<3, 5, -1>()));
  table.add("QuantizeLinear", quantize_linear, quantizes);

  table.add("com.microsoft.DequantizeLinear", dequantize_linear, dequantizes);
  table.add("com.microsoft.DynamicQuantizeMatMul", dynamic_product,
            with_weight(centered_weight<1, 3, -1>()));
  table.add(
      "com.microsoft.MatMulIntegerToFloat",
      [](const Call& c) {
        return scaled_product(centered_input(c, 0, 4, -2), c[2], c[1], c[3], c.optional(6));
      },
      with_weight(centered_weight<1, 5, -1>()));
  table.add("com.microsoft.MatMulNBits",
            [](const Call& c) { return linear(c[0], c[1], c.optional(5)); },
            {.settings = {2, 3},
             .preparations = {{1, {2, 3}, function_of(block_weight)}},
             .lacking_inputs = {4}});
  table.add("com.microsoft.QGemm", quantized_gemm,
            with_weight({3, {5}, function_of([](const Call& c) {
                           return centered_input(c, 3, 5, c.flag("transB") ? 0 : 1, DType::int16);
                         })}));
  table.add("com.microsoft.QLinearAdd", [](const Call& c) {
    return requantized(c, dequantized(c, 0) + dequantized(c, 3), 6, c[0].dtype());
  });
  table.add("com.microsoft.QLinearConcat", quantized_concat);
  table.add("com.microsoft.QLinearGlobalAveragePool", quantized_global_average);
  table.add("com.microsoft.QLinearLeakyRelu", [](const Call& c) {
    return requantized(c, leaky_relu(dequantized(c, 0), c.real("alpha", 0.01F)), 3, c[0].dtype());
  });
  table.add("com.microsoft.QLinearMul", [](const Call& c) {
    return requantized(c, dequantized(c, 0) * dequantized(c, 3), 6, c[0].dtype());
  });
  table.add("com.microsoft.QLinearSigmoid", [](const Call& c) {
    return requantized(c, sigmoid(dequantized(c, 0)), 3, c[0].dtype());
  });
  table.add("com.microsoft.QuantizeLinear", quantize_linear, quantizes);
}

}  // namespace tenon::onnx
