// What the host's side of a kernel that sorts, indexes or multiplies needs of its call.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <tenon/plugin/context.hpp>
#include <tenon/plugin/shapes.hpp>

#include "backend/gpu.hpp"
#include "kernels/strides.hpp"

namespace tenon::gpu {

/// A template argument of a kernel: the type of a dtype, or a number.
class TemplateArgument {
 public:
  TemplateArgument(DType dtype) : code_(static_cast<char>(~static_cast<int>(dtype))) {}
  /// From 0 to 127.
  TemplateArgument(int64 number) : code_(static_cast<char>(number)) {}

  [[nodiscard]] char code() const { return code_; }
  [[nodiscard]] std::string text() const {
    const int code = static_cast<signed char>(code_);
    return code < 0 ? std::string(type_name(static_cast<DType>(~code))) : std::to_string(code);
  }

 private:
  char code_;
};

struct WholeCall : Context {
  Gpu& gpu;

  [[nodiscard]] Tensor input(std::size_t i) const { return Tensor::share(raw()->inputs[i]); }
  [[nodiscard]] Tensor output() const { return Tensor::share(raw()->outputs[0]); }

  /// The first attribute, which names an axis of the first input.
  [[nodiscard]] int axis() const {
    const auto rank = static_cast<std::size_t>(raw()->inputs[0]->rank);
    return static_cast<int>(normalize_axis(attribute<int64>("axis"), rank));
  }

  [[nodiscard]] const Properties& properties() const { return gpu.properties(raw()->device.index); }

  /// Queues a function template of a header in kernels/. It must loop over the grid, which is cut
  /// to the device's limit.
  template <class Parameters>
  void run(const char* header, const char* function,
           std::initializer_list<TemplateArgument> arguments, Grid grid,
           const Parameters& parameters) const {
    std::string key = function;
    for (const TemplateArgument& argument : arguments) key += argument.code();
    const auto describe = [&] {
      std::string list;
      for (const TemplateArgument& argument : arguments) {
        list += (list.empty() ? "" : ", ") + argument.text();
      }
      return KernelSource{std::string("#include \"kernels/") + header + "\"",
                          std::string("tenon::gpu::") + function + "<" + list + ">"};
    };
    grid.blocks = std::min(grid.blocks, properties().max_blocks);
    gpu.launch(queue_of(*raw()), key, describe, grid, parameters);
  }
};

/// Makes a function for `Registration::kernel`. A kernel that returns a bool declines with false.
template <auto kernel>
bool whole_call(Gpu& gpu, TenonCall& call) {
  const WholeCall whole{Context(&call), gpu};
  if constexpr (std::is_void_v<decltype(kernel(whole))>) {
    kernel(whole);
    return true;
  } else {
    return kernel(whole);
  }
}

constexpr int64 bytes_of(DType dtype) { return static_cast<int64>(size_of(dtype)); }

/// The unsigned integers of 1, 2, 4 or 8 bytes.
constexpr DType unsigned_dtype(int64 bytes) {
  constexpr DType by_size[] = {DType::uint8, DType::uint16, DType::uint32, DType::uint64};
  return by_size[std::countr_zero(static_cast<uint64>(bytes))];
}

}  // namespace tenon::gpu
