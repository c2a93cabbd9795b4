// Ops that give another view of the same elements. Negative axes count from the end.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// Part of one axis, with any step. Bounds past the ends are clipped, as in Python.
inline Tensor slice(const Tensor& x, std::int64_t axis, const Slice& part) {
  using detail::box;
  return detail::invoke<"slice">({box(x)}, {{"axis", box(axis)},
                                            {"start", box(part.start)},
                                            {"stop", box(part.stop)},
                                            {"step", box(part.step)}});
}

/// One index of an axis, which is dropped. A negative index counts from the end.
inline Tensor select(const Tensor& x, std::int64_t axis, std::int64_t index) {
  using detail::box;
  return detail::invoke<"select">({box(x)}, {{"axis", box(axis)}, {"index", box(index)}});
}

struct ReshapeOptions {
  /// True always copies and false never does. By default it copies only where it must.
  std::optional<bool> copy{};
};

/// The same elements, in row-major order, in another shape. One size may be -1.
inline Tensor reshape(const Tensor& x, const Shape& shape, const ReshapeOptions& options = {}) {
  using detail::box;
  return detail::invoke<"reshape">({box(x)}, {{"shape", box(shape)}, {"copy", box(options.copy)}});
}

/// Axis `i` of the result is axis `axes[i]` of `x`.
inline Tensor permute_dims(const Tensor& x, const Shape& axes) {
  return detail::invoke<"permute_dims">({detail::box(x)}, {{"axes", detail::box(axes)}});
}

/// Repeats `x` along new leading axes and along those of size 1. It cannot be written to.
inline Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return detail::invoke<"broadcast_to">({detail::box(x)}, {{"shape", detail::box(shape)}});
}

/// Reverses the order along some axes.
inline Tensor flip(const Tensor& x, const Axes& axis = {}) {
  return detail::invoke<"flip">({detail::box(x)}, {{"axis", detail::box(axis)}});
}

/// The real parts. A real tensor is its own.
inline Tensor real(const Tensor& x) { return detail::invoke<"real">({detail::box(x)}); }

/// The imaginary parts of a complex tensor.
inline Tensor imag(const Tensor& x) { return detail::invoke<"imag">({detail::box(x)}); }

/// The same bytes as another dtype. If its size differs, the last axis must have no gaps, and its
/// length changes to match.
inline Tensor reinterpret(const Tensor& x, DType dtype) {
  return detail::invoke<"reinterpret">({detail::box(x)}, {{"dtype", detail::box(dtype)}});
}

inline Tensor Tensor::operator[](std::int64_t index) const { return select(*this, 0, index); }
inline Tensor Tensor::operator[](const Slice& part) const { return slice(*this, 0, part); }

}  // namespace tenon
