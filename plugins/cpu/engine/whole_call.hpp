// What a kernel that carries out whole calls needs of each.
#pragma once

#include <cstddef>
#include <tenon/plugin/context.hpp>
#include <tenon/plugin/shapes.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

struct WholeCall : Context {
  Target target;

  [[nodiscard]] Tensor input(std::size_t i) const { return Tensor::share(raw()->inputs[i]); }
  /// The same for one that the op may lack.
  [[nodiscard]] Tensor optional_input(std::size_t i) const {
    return i < raw()->input_count ? input(i) : Tensor();
  }
  [[nodiscard]] Tensor output(std::size_t i = 0) const { return Tensor::share(raw()->outputs[i]); }

  /// The axis of the first input that the attribute "axis" names.
  [[nodiscard]] std::size_t axis() const {
    return normalize_axis(attribute<std::int64_t>("axis"),
                          static_cast<std::size_t>(raw()->inputs[0]->rank));
  }
};

/// Makes a function for `register_kernel`. A kernel that returns a bool declines with false.
template <auto kernel>
TenonError* whole_call(void* state, TenonCall* raw) {
  const WholeCall call{Context(raw), *static_cast<const Target*>(state)};
  bool accepted = true;
  TenonError* const error = guard([&] {
    if constexpr (std::is_void_v<decltype(kernel(call))>) {
      kernel(call);
    } else {
      accepted = kernel(call);
    }
  });
  return accepted ? error : tenon_error_new(TENON_ERROR_DECLINED, "declined");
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
