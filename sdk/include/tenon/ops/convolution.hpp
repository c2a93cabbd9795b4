// Convolutions, with PyTorch's shapes. Their results lie in memory with the channels last.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// Each list has one number for all spatial axes, or one for each.
struct ConvOptions {
  Shape stride = 1;
  /// The zeros at both ends of an axis. With two numbers for each axis, those before and after it.
  Shape padding = 0;
  /// The distance between the kernel's taps.
  Shape dilation = 1;
  /// Cuts the channels into this many parts, each convolved with its own share of the kernels.
  std::int64_t groups = 1;
};

/// Those of the convolution whose adjoint it is.
struct ConvTransposeOptions {
  Shape stride = 1;
  /// What is cut from both ends of an axis, or with two numbers for each, before and after it.
  Shape padding = 0;
  /// How much longer each axis of the result is, at its end.
  Shape output_padding = 0;
  Shape dilation = 1;
  std::int64_t groups = 1;
};

namespace detail {

template <Name name>
Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias,
                const ConvOptions& options) {
  return invoke<name>({box(x), box(weight), box(bias)}, {{"stride", box(options.stride)},
                                                         {"padding", box(options.padding)},
                                                         {"dilation", box(options.dilation)},
                                                         {"groups", box(options.groups)}});
}

template <Name name>
Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias,
                const ConvTransposeOptions& options) {
  return invoke<name>({box(x), box(weight), box(bias)},
                      {{"stride", box(options.stride)},
                       {"padding", box(options.padding)},
                       {"dilation", box(options.dilation)},
                       {"groups", box(options.groups)},
                       {"output_padding", box(options.output_padding)}});
}

}  // namespace detail

/// Correlates `x` (N, C, L) or (C, L) with `weight` (O, C / groups, K), and adds `bias` (O).
inline Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const ConvOptions& options = {}) {
  return detail::convolve<"conv1d">(x, weight, bias, options);
}

/// The same for `x` (N, C, H, W) or (C, H, W), and `weight` (O, C / groups, KH, KW).
inline Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const ConvOptions& options = {}) {
  return detail::convolve<"conv2d">(x, weight, bias, options);
}

/// The same with three spatial axes.
inline Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const ConvOptions& options = {}) {
  return detail::convolve<"conv3d">(x, weight, bias, options);
}

/// The adjoint of `conv1d`, for `x` (N, C, L) or (C, L) and `weight` (C, O / groups, K).
inline Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                               const ConvTransposeOptions& options = {}) {
  return detail::convolve<"conv_transpose1d">(x, weight, bias, options);
}

/// The same with two spatial axes.
inline Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                               const ConvTransposeOptions& options = {}) {
  return detail::convolve<"conv_transpose2d">(x, weight, bias, options);
}

/// The same with three.
inline Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                               const ConvTransposeOptions& options = {}) {
  return detail::convolve<"conv_transpose3d">(x, weight, bias, options);
}

}  // namespace tenon
