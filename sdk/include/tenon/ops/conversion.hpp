// Ops that copy a tensor to another dtype, layout or device. Gradients flow through them.
#pragma once

#include <optional>
#include <tenon/call.hpp>

namespace tenon {

struct AstypeOptions {
  /// With false, a tensor that has the dtype already is not copied.
  bool copy = true;
  /// By default that of `x`.
  std::optional<Device> device{};
};

/// A row-major copy in another dtype. <tenon/cast.hpp> says how elements convert.
inline Tensor astype(const Tensor& x, DType dtype, const AstypeOptions& options = {}) {
  using detail::box;
  return detail::invoke<"astype">(
      {box(x)},
      {{"dtype", box(dtype)}, {"copy", box(options.copy)}, {"device", box(options.device)}});
}

struct AsarrayOptions {
  /// By default those of `obj`.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  /// True always copies and false never does. By default it copies only where it must.
  std::optional<bool> copy{};
};

/// `obj` in a dtype and on a device. Runtime::asarray takes the host's values.
inline Tensor asarray(const Tensor& obj, const AsarrayOptions& options = {}) {
  using detail::box;
  return detail::invoke<"asarray">({box(obj)}, {{"dtype", box(options.dtype)},
                                                {"device", box(options.device)},
                                                {"copy", box(options.copy)}});
}

/// A row-major copy.
inline Tensor clone(const Tensor& x) { return astype(x, x.dtype()); }

/// `x` if it is row-major without gaps, or else a copy that is.
inline Tensor contiguous(const Tensor& x) {
  return x.is_contiguous() ? x : detail::invoke<"contiguous">({detail::box(x)});
}

inline Tensor Tensor::to(const Device& device) const {
  if (this->device() == device) return *this;
  return detail::invoke<"to_device">({detail::box(*this)}, {{"device", detail::box(device)}});
}

}  // namespace tenon
