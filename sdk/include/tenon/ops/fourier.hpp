// Discrete Fourier transforms of any length. On the CPU they need the `fftw` plugin.
#pragma once

#include <optional>
#include <string>
#include <tenon/runtime.hpp>

namespace tenon {

struct FftOptions {
  /// The length of the signal, to fit which `x` is cut or padded with zeros.
  std::optional<std::int64_t> n{};
  /// The direction that divides by the length: "backward", "forward", or "ortho" for both, by its
  /// root.
  std::string norm = "backward";
  /// An existing tensor to write into.
  Tensor out{};
};

/// As FftOptions, with a length for each transformed axis. One of -1 takes the axis as it is.
struct FftnOptions {
  std::optional<Shape> s{};
  std::string norm = "backward";
  Tensor out{};
};

struct FftfreqOptions {
  /// The spacing of the samples.
  double d = 1;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

namespace detail {

template <Name name>
Tensor fourier(const Tensor& x, std::int64_t axis, const FftOptions& options) {
  return invoke<name>({box(x)},
                      {{"n", box(options.n)}, {"axis", box(axis)}, {"norm", box(options.norm)}},
                      options.out);
}

template <Name name>
Tensor fourier(const Tensor& x, const Axes& axes, const FftnOptions& options) {
  return invoke<name>({box(x)},
                      {{"s", box(options.s)}, {"axes", box(axes)}, {"norm", box(options.norm)}},
                      options.out);
}

template <Name name>
Tensor frequencies(const Runtime& runtime, std::int64_t n, const FftfreqOptions& options) {
  return create<name>(runtime.raw(), {{"n", box(n)},
                                      {"d", box(options.d)},
                                      {"dtype", box(options.dtype)},
                                      {"device", box(options.device)}});
}

}  // namespace detail

/// Element k is the sum over j of x[j] exp(-2 pi i j k / n). Unlike in NumPy, the axis comes
/// first, and `n` is an option.
inline Tensor fft(const Tensor& x, Axis axis = {}, const FftOptions& options = {}) {
  return detail::fourier<"fft">(x, axis, options);
}

/// The inverse of `fft`.
inline Tensor ifft(const Tensor& x, Axis axis = {}, const FftOptions& options = {}) {
  return detail::fourier<"ifft">(x, axis, options);
}

/// The first n / 2 + 1 elements of a real signal's `fft`. The others are their conjugates.
inline Tensor rfft(const Tensor& x, Axis axis = {}, const FftOptions& options = {}) {
  return detail::fourier<"rfft">(x, axis, options);
}

/// The inverse of `rfft`. Without `n`, the signal's length is taken to be even.
inline Tensor irfft(const Tensor& x, Axis axis = {}, const FftOptions& options = {}) {
  return detail::fourier<"irfft">(x, axis, options);
}

/// The real `fft` of a Hermitian signal, of which `x` is the first half.
inline Tensor hfft(const Tensor& x, Axis axis = {}, const FftOptions& options = {}) {
  return detail::fourier<"hfft">(x, axis, options);
}

/// The inverse of `hfft`.
inline Tensor ihfft(const Tensor& x, Axis axis = {}, const FftOptions& options = {}) {
  return detail::fourier<"ihfft">(x, axis, options);
}

/// `fft` along several axes, by default all.
inline Tensor fftn(const Tensor& x, const Axes& axes = {}, const FftnOptions& options = {}) {
  return detail::fourier<"fftn">(x, axes, options);
}

/// The inverse of `fftn`.
inline Tensor ifftn(const Tensor& x, const Axes& axes = {}, const FftnOptions& options = {}) {
  return detail::fourier<"ifftn">(x, axes, options);
}

/// `rfft` along the last of `axes`, and `fft` along the others.
inline Tensor rfftn(const Tensor& x, const Axes& axes = {}, const FftnOptions& options = {}) {
  return detail::fourier<"rfftn">(x, axes, options);
}

/// The inverse of `rfftn`.
inline Tensor irfftn(const Tensor& x, const Axes& axes = {}, const FftnOptions& options = {}) {
  return detail::fourier<"irfftn">(x, axes, options);
}

/// The frequency of each element of an `fft` of length n, in cycles for each unit of `d`.
inline Tensor fftfreq(const Runtime& runtime, std::int64_t n, const FftfreqOptions& options = {}) {
  return detail::frequencies<"fftfreq">(runtime, n, options);
}

/// The same for an `rfft`.
inline Tensor rfftfreq(const Runtime& runtime, std::int64_t n, const FftfreqOptions& options = {}) {
  return detail::frequencies<"rfftfreq">(runtime, n, options);
}

/// Rolls the zero frequency to the middle of some axes.
inline Tensor fftshift(const Tensor& x, const Axes& axes = {}) {
  return detail::invoke<"fftshift">({detail::box(x)}, {{"axes", detail::box(axes)}});
}

/// The inverse of `fftshift`.
inline Tensor ifftshift(const Tensor& x, const Axes& axes = {}) {
  return detail::invoke<"ifftshift">({detail::box(x)}, {{"axes", detail::box(axes)}});
}

}  // namespace tenon
