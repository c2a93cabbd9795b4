// Ops that make a tensor larger from its own elements.
#pragma once

#include <optional>
#include <string>
#include <tenon/call.hpp>
#include <vector>

namespace tenon {

/// Repeats each index of an axis, or without one each element: all equally often, or each as a 1-d
/// tensor of `repeats` says.
inline Tensor repeat(const Tensor& x, const Operand& repeats,
                     std::optional<std::int64_t> axis = {}) {
  return detail::invoke<"repeat">({detail::box(x), repeats.raw()}, {{"axis", detail::box(axis)}});
}

/// Repeats the whole of `x` along each of the last axes.
inline Tensor tile(const Tensor& x, const Shape& repetitions) {
  return detail::invoke<"tile">({detail::box(x)}, {{"repetitions", detail::box(repetitions)}});
}

struct PadOptions {
  /// As NumPy's "constant", "edge", "reflect", "symmetric" or "wrap".
  std::string mode = "constant";
  Scalar constant_values = 0;
};

/// How many elements an axis gains at either end.
struct Padding {
  std::int64_t before;
  std::int64_t after = before;
};

/// Makes axes longer: each by its own `pad_width`, or all by the only one.
inline Tensor pad(const Tensor& x, const std::vector<Padding>& pad_width,
                  const PadOptions& options = {}) {
  using detail::box;
  std::vector<std::int64_t> widths(2 * pad_width.size());
  for (std::size_t i = 0; i < pad_width.size(); ++i) {
    widths[2 * i] = pad_width[i].before;
    widths[(2 * i) + 1] = pad_width[i].after;
  }
  return detail::invoke<"pad">({box(x)}, {{"pad_width", box(widths)},
                                          {"mode", box(options.mode)},
                                          {"constant_values", options.constant_values.raw()}});
}

}  // namespace tenon
