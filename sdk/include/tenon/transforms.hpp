// Transforms of functions: forward mode, Jacobians and Hessians, and mapping over an axis.
#pragma once

#include <tenon/c/transforms.h>

#include <optional>
#include <tenon/detail/function_call.hpp>

namespace tenon {

/// The pair of `function(x)` and its derivative in a direction, by forward mode. `x` is a tensor or
/// a std::vector of them. Where the direction is not `defined`, that tensor is held still.
template <class Function, detail::TensorOrList Point>
auto jvp(Function&& function, const Point& x, const Point& direction) {
  detail::FunctionCall call(function, x);
  using Result = typename decltype(call)::Result;
  const TenonFunctionCall raw = call.raw();
  const detail::Array<TenonTensor*> directions = detail::flatten(direction);
  if (directions.size() != raw.argument_count) {
    throw Error(ErrorCode::invalid_argument, "jvp: each tensor needs one direction");
  }
  TenonTensorList values{};
  TenonTensorList tangents{};
  const detail::Owner owner(&tangents, tenon_tensor_list_release);
  check(tenon_jvp(&raw, directions.data(), &values, &tangents));
  auto value = detail::unflatten<Result>(values);
  return std::pair(std::move(value), detail::unflatten<Result>(std::exchange(tangents, {})));
}

/// The derivative of each element of `function(x)` by each element of a real `x`. Its shape is that
/// of the result, followed by that of `x`.
template <class Function>
Tensor jacobian(Function&& function, const Tensor& x) {
  detail::FunctionCall call(function, x);
  static_assert(std::same_as<typename decltype(call)::Result, Tensor>,
                "the function must return one Tensor");
  const TenonFunctionCall raw = call.raw();
  return Tensor::adopt(detail::result_of<tenon_jacobian>(&raw));
}

/// The second derivatives. Their shape is that of `function(x)`, followed by that of `x` twice.
template <class Function>
Tensor hessian(Function&& function, const Tensor& x) {
  return jacobian([&](const Tensor& point) { return jacobian(function, point); }, x);
}

struct VmapOptions {
  /// For each argument the axis to map over, or std::nullopt to hand it over whole. By default it
  /// is the first of each.
  std::vector<std::optional<std::int64_t>> in_axes{};
  /// Where that axis stands in the results.
  std::int64_t out_axis = 0;
  /// The most slices that are computed at once, to bound the memory, or 0 for all.
  std::int64_t chunk_size = 0;
};

/// What `vmap` returns.
template <class Function>
class Mapped {
 public:
  Mapped(Function function, VmapOptions options)
      : function_(std::move(function)), options_(std::move(options)) {}

  /// Takes tensors and std::vectors of them, and returns what the function returns.
  template <detail::TensorOrList... Arguments>
  auto operator()(const Arguments&... arguments) const {
    detail::FunctionCall call(function_, arguments...);
    const TenonFunctionCall raw = call.raw();
    const std::vector<std::int64_t> axes = flat_axes({raw.key, raw.key_count});
    const TenonMapOptions options{sizeof(options), axes.data(), options_.out_axis,
                                  options_.chunk_size};
    return detail::unflatten<typename decltype(call)::Result>(
        detail::result_of<tenon_vmap>(&raw, &options));
  }

 private:
  /// `lengths` are those of the lists, and -1 for a single tensor.
  [[nodiscard]] std::vector<std::int64_t> flat_axes(std::span<const std::int64_t> lengths) const {
    const auto& given = options_.in_axes;
    if (!given.empty() && given.size() != lengths.size()) {
      throw Error(ErrorCode::invalid_argument, "vmap: in_axes needs one entry for each argument");
    }
    std::vector<std::int64_t> axes;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      axes.insert(axes.end(), lengths[i] < 0 ? 1 : static_cast<std::size_t>(lengths[i]),
                  given.empty() ? 0 : given[i].value_or(TENON_NOT_MAPPED));
    }
    return axes;
  }

  mutable Function function_;
  VmapOptions options_;
};

/// A function that gives what calling `function` on each slice of its arguments and stacking the
/// results would, from one call of each op on all the slices.
template <class Function>
Mapped<Function> vmap(Function function, VmapOptions options = {}) {
  return {std::move(function), std::move(options)};
}

}  // namespace tenon
