// A kernel for a whole op. All of Tenon's convolutions, and their gradients, are views around this
// one.
#include "device.hpp"

namespace opencl {
namespace {

using tenon::Shape;
using tenon::Tensor;

/// One work item for each element of y. It is plain, and makes no attempt at speed.
constexpr const char* source = R"(
typedef struct { long start, strides[5]; } Layout;
typedef struct {
  long count, height, width, channels, taps[2], rows, columns, groups, outputs;
  long stride[2], padding[2], dilation[2], has_bias;
  Layout x, weight, bias, y;
} Words;

long at(Layout x, long a, long b, long c, long d, long e) {
  return x.start + a * x.strides[0] + b * x.strides[1] + c * x.strides[2] + d * x.strides[3] + e * x.strides[4];
}

kernel void run(global const Words* words, global const float* x, global const float* weight,
                global const float* bias, global float* y) {
  const Words w = *words;
  long n = get_global_id(0);
  if (n >= w.count) return;
  const long output = n % w.outputs, group = (n /= w.outputs) % w.groups;
  const long column = (n /= w.groups) % w.columns, row = (n /= w.columns) % w.rows;
  n /= w.rows;
  float sum = w.has_bias ? bias[at(w.bias, 0, 0, 0, group, output)] : 0;
  for (long i = 0; i < w.taps[0]; ++i) {
    for (long j = 0; j < w.taps[1]; ++j) {
      const long top = row * w.stride[0] + i * w.dilation[0] - w.padding[0];
      const long left = column * w.stride[1] + j * w.dilation[1] - w.padding[1];
      const bool is_inside = top >= 0 && top < w.height && left >= 0 && left < w.width;
      const long pixel = at(w.x, n, top, left, group, 0), tap = at(w.weight, i, j, group, 0, output);
      for (long c = 0; c < w.channels; ++c)
        sum += (is_inside ? x[pixel + c * w.x.strides[4]] : 0) * weight[tap + c * w.weight.strides[3]];
    }
  }
  y[at(w.y, n, row, column, group, output)] = sum;
}
)";

bool is_float32(const Tensor& x) { return !x.defined() || x.dtype() == tenon::DType::float32; }

}  // namespace

void add_convolution(tenon::Registry& registry, Device& device) {
  // x is (N, H, W, G, C), the weight (KH, KW, G, C, O), the bias (G, O) and y (N, H', W', G, O).
  const auto convolve = [&device](tenon::Context context, const Tensor& x, const Tensor& weight,
                                  const Tensor& bias, const Tensor& y, const Shape& count,
                                  const Shape& stride, const Shape& padding,
                                  const Shape& dilation) {
    if (count.size() != 2 || !is_float32(weight) || !is_float32(bias)) {
      throw tenon::Error(tenon::ErrorCode::declined, "it convolves only images of float32");
    }
    std::vector<cl_long> words{y.size(),       x.size(1), x.size(2), x.size(4), weight.size(0),
                               weight.size(1), count[0],  count[1],  y.size(3), y.size(4)};
    for (const Shape& pair : {stride, padding, dilation})
      words.insert(words.end(), pair.begin(), pair.end());
    words.push_back(bias.defined() ? 1 : 0);
    const TenonTensor* const tensors[] = {x.raw(), weight.raw(), (bias.defined() ? bias : x).raw(),
                                          y.raw()};
    for (const TenonTensor* tensor : tensors) add_layout(words, *tensor, 5);
    tenon::check(guard([&] { device.launch(context.stream(), source, y.size(), words, tensors); }));
  };
  registry.kernel("convolution", "opencl", convolve, {.dtypes = tenon::DType::float32});
}

}  // namespace opencl
