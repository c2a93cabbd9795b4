// Ops that make tensors. Those of the Array API's creation functions that start from no tensor are
// members of Runtime.
#pragma once

#include <optional>
#include <string>
#include <tenon/runtime.hpp>
#include <vector>

namespace tenon {

/// A row-major tensor with x's shape, and by default its dtype and device. It is not initialised.
inline Tensor empty_like(const Tensor& x, std::optional<DType> dtype = {},
                         const std::optional<Device>& device = {}) {
  using detail::box;
  return detail::invoke<"empty_like">({box(x)}, {{"dtype", box(dtype)}, {"device", box(device)}});
}

/// The same, filled with 0.
inline Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {},
                         const std::optional<Device>& device = {}) {
  using detail::box;
  return detail::invoke<"zeros_like">({box(x)}, {{"dtype", box(dtype)}, {"device", box(device)}});
}

/// The same, filled with 1.
inline Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {},
                        const std::optional<Device>& device = {}) {
  using detail::box;
  return detail::invoke<"ones_like">({box(x)}, {{"dtype", box(dtype)}, {"device", box(device)}});
}

/// The same, filled with any number.
inline Tensor full_like(const Tensor& x, Scalar fill_value, std::optional<DType> dtype = {},
                        const std::optional<Device>& device = {}) {
  using detail::box;
  return detail::invoke<"full_like">(
      {box(x)}, {{"fill_value", fill_value.raw()}, {"dtype", box(dtype)}, {"device", box(device)}});
}

/// A copy of the matrices in the last two axes, with zeros above their k-th diagonal.
inline Tensor tril(const Tensor& x, std::int64_t k = 0) {
  return detail::invoke<"tril">({detail::box(x)}, {{"k", detail::box(k)}});
}

/// The same with zeros below it.
inline Tensor triu(const Tensor& x, std::int64_t k = 0) {
  return detail::invoke<"triu">({detail::box(x)}, {{"k", detail::box(k)}});
}

struct MeshgridOptions {
  /// With "ij" axis `i` follows the i-th tensor. "xy" exchanges the first two.
  std::string indexing = "xy";
};

/// The coordinates of the grid that some 1-d tensors span, as broadcast views.
inline std::vector<Tensor> meshgrid(const std::vector<Tensor>& arrays,
                                    const MeshgridOptions& options = {}) {
  if (arrays.empty()) return {};
  return detail::invoke_list<"meshgrid">(Inputs(arrays).raw(),
                                         {{"indexing", detail::box(options.indexing)}});
}

inline Tensor Runtime::arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype,
                              const std::optional<Device>& device) const {
  using detail::box;
  return detail::create<"arange">(raw(), {{"start", start.raw()},
                                          {"stop", stop.raw()},
                                          {"step", step.raw()},
                                          {"dtype", box(dtype)},
                                          {"device", box(device)}});
}

inline Tensor Runtime::arange(Scalar stop, std::optional<DType> dtype,
                              const std::optional<Device>& device) const {
  return arange(0, stop, 1, dtype, device);
}

inline Tensor Runtime::linspace(Scalar start, Scalar stop, std::int64_t num,
                                const LinspaceOptions& options) const {
  using detail::box;
  return detail::create<"linspace">(raw(), {{"start", start.raw()},
                                            {"stop", stop.raw()},
                                            {"num", box(num)},
                                            {"dtype", box(options.dtype)},
                                            {"device", box(options.device)},
                                            {"endpoint", box(options.endpoint)}});
}

inline Tensor Runtime::eye(std::int64_t n_rows, const EyeOptions& options) const {
  using detail::box;
  return detail::create<"eye">(raw(), {{"n_rows", box(n_rows)},
                                       {"n_cols", box(options.n_cols)},
                                       {"k", box(options.k)},
                                       {"dtype", box(options.dtype)},
                                       {"device", box(options.device)}});
}

}  // namespace tenon
