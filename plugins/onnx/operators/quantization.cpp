// Quantized operators, of the default domain and of ONNX Runtime. Their sums of integers are exact.
#include "operators/convolution.hpp"
#include "operators/table.hpp"
#include "operators/windows.hpp"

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

/// Integers and their zero point, which may be undefined.
struct Quantized {
  Tensor values;
  Tensor zero;

  [[nodiscard]] Tensor centered(std::int64_t axis, DType dtype) const {
    const Tensor x = converted(values, dtype);
    return zero.defined() ? x - converted(spread_over(zero, x, axis), dtype) : x;
  }
  /// Whether they are bytes, with zero points along at most so many axes.
  [[nodiscard]] bool suits_tiles(std::int64_t zero_axes) const {
    return size_of(values.dtype()) == 1 &&
           (!zero.defined() || zero.size() == 1 || zero.ndim() <= zero_axes);
  }
};

Quantized quantized_input(const Call& c, std::size_t i, std::size_t zero) {
  return {c[i], c.optional(zero)};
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
  return quantized_input(c, i, i + 2).centered(0, DType::int32) * reshaped(c[i + 1], {});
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

/// In int32.
Tensor exact_product(const Quantized& a, const Quantized& b) {
  if (!a.suits_tiles(0) || !b.suits_tiles(1) || b.values.ndim() != 2) {
    return matmul(a.centered(-2, DType::int32), b.centered(-1, DType::int32));
  }
  return integer_matmul(a.values, b.values, a.zero.defined() ? reshaped(a.zero, {}) : a.zero,
                        b.zero.defined() ? reshape(b.zero, {-1}) : b.zero);
}

/// In int32. With one group it is a product of each window's bytes.
Tensor exact_convolution(const Call& c, const Quantized& x, const Quantized& weight) {
  const Tensor& filters = weight.values;
  const Windows windows(c, spatial_sizes(x.values), spatial_sizes(filters));
  if (c.count("group", 1) != 1 || !x.suits_tiles(0) || !weight.suits_tiles(1) ||
      filters.size() == 0 || x.values.size() == 0) {
    // Floats are faster, and hold every sum of so few products.
    constexpr std::int64_t most_exact_terms = (1 << 24) / (255 * 255);
    const DType dtype =
        filters.size() <= most_exact_terms * filters.size(0) ? DType::float32 : DType::int32;
    return converted(convolve(c, x.centered(1, dtype), weight.centered(0, dtype), {}),
                     DType::int32);
  }
  const std::int64_t images = x.values.size(0);
  const std::int64_t channels = x.values.size(1);
  require(filters.size(1) == channels, "its weight must have as many channels as its input");
  const Tensor padding = x.zero.defined() ? reshaped(x.zero, {}) : c.full({}, 0, x.values.dtype());
  const Tensor pixels = concat({reshape(moveaxis(x.values, 1, -1), {images, -1, channels}),
                                broadcast_to(padding, {images, 1, channels})},
                               1);
  const Tensor places =
      matrix_transpose(reshape(windows.places(c), {product_of(windows.taps), -1}));
  const Tensor patches =
      reshape(take(pixels, reshape(places, {-1}), 1),
              joined({images, windows.count(), product_of(windows.taps) * channels}));
  const Tensor matrix = matrix_transpose(reshape(moveaxis(filters, 1, -1), {filters.size(0), -1}));
  return moveaxis(exact_product({patches, x.zero}, {matrix, weight.zero}), -1, 1);
}

Tensor quantized_product(const Call& c) {
  const Tensor sums = exact_product(quantized_input(c, 0, 2), quantized_input(c, 3, 5));
  const Tensor scale = widened(spread_over(c[1], sums, -2)) * widened(spread_over(c[4], sums, -1));
  return requantized(c, astype(sums, DType::float32) * scale, 6, DType::uint8);
}

Tensor quantized_convolution(const Call& c) {
  Tensor sums = exact_convolution(c, quantized_input(c, 0, 2), quantized_input(c, 3, 5));
  if (c.has(8)) sums = sums + along(c[8], 1, sums.ndim());
  return requantized(c, sums * (spread_over(c[1], sums, 1) * spread_over(c[4], sums, 1)), 6,
                     DType::uint8);
}

Tensor scaled_product(const Quantized& a, const Tensor& a_scale, const Quantized& b,
                      const Tensor& b_scale, const Tensor& bias) {
  const Tensor columns = b.values.ndim() == 2 ? reshape(b_scale, {-1}) : b_scale;
  const Tensor y = astype(exact_product(a, b), DType::float32) * (a_scale * columns);
  return converted(bias.defined() ? y + bias : y, b_scale.dtype());
}

Tensor dynamic_product(const Call& c) {
  const Items a = dynamic_quantize(c);
  return scaled_product({a[0].tensor, a[2].tensor}, a[1].tensor, quantized_input(c, 1, 3), c[2],
                        c.optional(4));
}

Tensor quantized_gemm(const Call& c) {
  const auto operand = [&](std::size_t i, Text flag) {
    return Quantized{c.flag(flag) ? matrix_transpose(c[i]) : c[i], c.optional(i + 2)};
  };
  const Tensor sums = exact_product(operand(0, "transA"), operand(3, "transB"));
  const Tensor y = (c.has(6) ? sums + c[6] : sums) * (c[1] * c[4] * c.real("alpha", 1));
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

}  // namespace

void add_quantization(Table& table) {
  const Operator quantizes{.settings = {1}, .type_attribute = "output_dtype"};
  const Operator dequantizes{
      .settings = {1}, .type_attribute = "output_dtype", .takes_packed = true};
  // Their floating inputs are scales.
  const Operator multiplies{.settings = {1, 2, 3, 4, 6, 7}};
  table.add("ConvInteger", [](const Call& c) {
    return exact_convolution(c, quantized_input(c, 0, 2), quantized_input(c, 1, 3));
  });
  table.add("DequantizeLinear", dequantize_linear, dequantizes);
  table.add("DynamicQuantizeLinear", dynamic_quantize);
  table.add("MatMulInteger", [](const Call& c) {
    return exact_product(quantized_input(c, 0, 2), quantized_input(c, 1, 3));
  });
  table.add("QLinearConv", quantized_convolution, multiplies);
  table.add("QLinearMatMul", quantized_product, multiplies);
  table.add("QuantizeLinear", quantize_linear, quantizes);

  table.add("com.microsoft.DequantizeLinear", dequantize_linear, dequantizes);
  table.add("com.microsoft.DynamicQuantizeMatMul", dynamic_product, multiplies);
  table.add(
      "com.microsoft.MatMulIntegerToFloat",
      [](const Call& c) {
        return scaled_product(quantized_input(c, 0, 4), c[2], quantized_input(c, 1, 5), c[3],
                              c.optional(6));
      },
      multiplies);
  table.add("com.microsoft.QGemm", quantized_gemm, multiplies);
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
