// What a kernel that sorts or indexes needs of its call.
#pragma once

#include <tenon/tenon.h>

#include <cstddef>
#include <tenon/plugin/context.hpp>
#include <tenon/plugin/shapes.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

struct WholeCall : Context {
  Target target;

  [[nodiscard]] Tensor input(std::size_t i) const { return Tensor::share(raw()->inputs[i]); }
  [[nodiscard]] Tensor output(std::size_t i = 0) const { return Tensor::share(raw()->outputs[i]); }

  /// An attribute that names an axis of the first input.
  [[nodiscard]] std::size_t axis(std::size_t i) const {
    return normalize_axis(attribute<std::int64_t>(i), static_cast<std::size_t>(input(0).ndim()));
  }
};

/// Makes a function for `register_kernel`.
template <void (*kernel)(const WholeCall&)>
TenonError* whole_call(void* state, TenonCall* call) {
  return guard([&] { kernel({Context(call), *static_cast<const Target*>(state)}); });
}

/// The first element. Unlike `Tensor::data`, it takes any dtype and counts as no write.
template <class T = std::byte>
T* address_of(const Tensor& x) {
  return static_cast<T*>(x.raw()->data);
}

inline std::int64_t element_size(const Tensor& x) {
  return static_cast<std::int64_t>(size_of(x.dtype()));
}

}  // namespace tenon::cpu
