// Fourier transforms, and the windows and filters that go with them.
#include <cmath>
#include <complex>
#include <numbers>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

/// The last axis has a real part, and perhaps an imaginary one.
Tensor from_parts(const Tensor& parts) {
  const Tensor x = widened(parts);
  require(x.size(-1) == 1 || x.size(-1) == 2, "its last axis must have one or two parts");
  if (x.size(-1) == 1) return squeeze(x, -1);
  return select(x, -1, 0) + select(x, -1, 1) * std::complex<double>(0, 1);
}

Tensor to_parts(const Tensor& z, DType dtype) {
  return converted(stack({real(z), imag(z)}, -1), dtype);
}

Tensor fourier(const Call& c) {
  const std::int64_t axis =
      axis_of(c.opset() < 20 ? c.integer("axis", 1) : c.read_integer(2, -2), c[0].ndim());
  const FftOptions options{.n = c.has(1) ? std::optional(c.read_integer(1)) : std::nullopt};
  const Tensor x = from_parts(c[0]);
  if (c.flag("inverse") && c.flag("onesided"))
    return converted(expand_dims(irfft(x, axis, options), -1), c[0].dtype());
  const auto forward = c.flag("onesided") ? rfft : fft;
  return to_parts((c.flag("inverse") ? ifft : forward)(x, axis, options), c[0].dtype());
}

Tensor short_time_fourier(const Call& c) {
  const Tensor signal = c[0].ndim() == 2 ? widened(c[0]) : from_parts(c[0]);
  const std::int64_t step = c.read_integer(1);
  const std::int64_t length = c.read_integer(3, c.has(2) ? c[2].size() : signal.size(1));
  require(step > 0 && length > 0 && length <= signal.size(1),
          "its frames must have a step, and fit the signal");
  const Tensor starts = c.arange(((signal.size(1) - length) / step) + 1) * step;
  Tensor frames = take(signal, expand_dims(starts, 1) + c.arange(length), 1);
  if (c.has(2)) frames = frames * c[2];
  return to_parts(c.flag("onesided", true) ? rfft(frames) : fft(frames), c[0].dtype());
}

/// a0 - a1 cos(t) + a2 cos(2 t) over one period.
Tensor cosine_window(const Call& c, double a0, double a1, double a2) {
  const std::int64_t size = checked_size(c.read_integer(0));
  const auto period =
      static_cast<double>(std::max<std::int64_t>(c.flag("periodic", true) ? size : size - 1, 1));
  const Tensor t = c.arange(size, DType::float64) * (2 * std::numbers::pi / period);
  return astype(a0 - a1 * cos(t) + a2 * cos(t * 2), c.dtype("output_datatype", DType::float32));
}

Tensor hamming_window(const Call& c) {
  if (c.opset() < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(c, c.real("alpha", 0.54), c.real("beta", 0.46), 0);
}

/// Triangles between bins that are evenly spaced in mels.
Tensor mel_weights(const Call& c) {
  const std::int64_t bands = checked_size(c.read_integer(0));
  const std::int64_t length = checked_size(c.read_integer(1));
  const auto mel = [&](std::size_t i) { return std::log1p(c.read_real(i) / 700); };
  const Tensor mels =
      c.arange(bands + 2, DType::float64) * ((mel(4) - mel(3)) / static_cast<double>(bands + 2)) +
      mel(3);
  const Tensor edges =
      floor(expm1(mels) * (700 * static_cast<double>(length + 1) / c.read_real(2)));
  const Tensor low = edges[{0, bands}];
  const Tensor center = edges[{1, bands + 1}];
  const Tensor high = edges[{2, bands + 2}];
  const Tensor bins = expand_dims(c.arange((length / 2) + 1, DType::float64), 1);
  const Tensor slopes =
      where(bins < center, (bins - low) / (center - low), (high - bins) / (high - center));
  return astype(where(bins == center, 1, maximum(slopes, 0)),
                c.dtype("output_datatype", DType::float32));
}

}  // namespace

void add_signals(Table& table) {
  const Operator typed{.type_attribute = "output_datatype"};
  table.add(
      "BlackmanWindow", [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }, typed);
  table.add("DFT", fourier);
  table.add("HammingWindow", hamming_window, typed);
  table.add("HannWindow", [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }, typed);
  table.add("MelWeightMatrix", mel_weights, typed);
  table.add("STFT", short_time_fourier, {.settings = {2}});
}

}  // namespace tenon::onnx
