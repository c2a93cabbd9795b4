// What the runtime lends to an op's functions: threads, scratch memory and the stream.
#pragma once

#include <tenon/c/backend.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <tenon/detail/resources.hpp>
#include <tenon/detail/unbox.hpp>
#include <tenon/plugin/attributes.hpp>
#include <tenon/runtime.hpp>

namespace tenon {

/// Holds the place of a tensor that a function does not need. A gradient rule does not save it.
struct Unused {};

/// A function in GPU source text, and the threads that run it.
struct Launch {
  std::string source;
  /// Its name, with any template arguments. A dtype's type is `tenon::` and its name.
  std::string function;
  std::int64_t blocks = 1;
  /// In each block: at most 1024.
  std::int64_t threads = 256;
};

/// The call being served. Any of an op's functions gets it by having a parameter of this type.
class Context {
 public:
  explicit Context(TenonCall* call) noexcept : call_(call) {}

  [[nodiscard]] TenonCall* raw() const noexcept { return call_; }
  /// Do not keep it: the runtime owns the plugin, and would then never end.
  [[nodiscard]] Runtime runtime() const noexcept { return Runtime::share(call_->runtime); }
  [[nodiscard]] Device device() const noexcept { return Device(call_->device); }
  /// In a kernel: the native stream on which to queue work, such as a CUstream.
  [[nodiscard]] void* stream() const noexcept { return call_->stream; }

  /// An attribute by its name, for a function that is written to the C ABI.
  template <class T, std::size_t size>
  [[nodiscard]] T attribute(const char (&name)[size]) const {
    return detail::unbox<T>(attribute_of(*call_, name), name);
  }
  /// The same by its place in the op's record.
  template <class T>
  [[nodiscard]] T attribute(std::size_t index) const {
    return detail::unbox<T>(call_->attributes[index], call_->op->attributes[index].name);
  }

  /// Calls `body(begin, end)` on disjoint ranges that cover [0, count), on the runtime's threads.
  /// Work is split no finer than about `grain`. What `body` throws is thrown here as an Error.
  template <class Body>
  void parallel_for(std::int64_t count, std::int64_t grain, const Body& body) const {
    detail::parallel_for(call_->runtime, count, grain, body);
  }

  /// In a kernel, outside `parallel_for`: room for `count` values on the device, which lasts until
  /// the kernel's work is done.
  template <class T>
  [[nodiscard]] T* scratch(std::size_t count) const {
    return detail::scratch<T>(*call_, count);
  }

  /// In a kernel, outside `parallel_for`: `count` values that `fill(T*)` computes from a frozen
  /// tensor, once for each name, key and view. If it gives null, the kernel must do without.
  template <class T, class Fill>
  [[nodiscard]] const T* derived(const Tensor& constant, const char* name,
                                 std::initializer_list<std::int64_t> key, std::size_t count,
                                 const Fill& fill) const {
    return detail::derived<T>(*call_, constant.raw(), name, key, count, fill);
  }

  /// Where scratch memory or derived state lies, on a device whose memory is handles.
  [[nodiscard]] TenonBlock block_of(const void* memory) const {
    return detail::result_of<tenon_call_block>(call_, memory);
  }

  /// In a kernel on a GPU: queues a function with copies of `arguments`, which must have just the
  /// types of its parameters: numbers, device pointers, accessors or plain structs.
  template <class... Arguments>
  void launch(const Launch& kernel, const Arguments&... arguments) const {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...));
    constexpr auto slot = [](std::size_t bytes) { return (bytes + 15) / 16 * 16; };
    constexpr std::size_t total = (slot(sizeof(Arguments)) + ... + 0);
    unsigned char bytes[total + 1] = {};
    [[maybe_unused]] std::size_t next = 0;
    ((std::memcpy(bytes + next, static_cast<const void*>(&arguments), sizeof(Arguments)),
      next += slot(sizeof(Arguments))),
     ...);
    const TenonLaunch raw{sizeof(TenonLaunch),
                          kernel.source.c_str(),
                          kernel.function.c_str(),
                          kernel.blocks,
                          kernel.threads,
                          bytes,
                          total};
    check(tenon_call_launch(call_, &raw));
  }

 private:
  TenonCall* call_;
};

/// Where a tensor's element at index 0 lies, on a device whose memory is handles.
inline TenonBlock block_of(const Tensor& tensor) {
  return detail::result_of<tenon_tensor_block>(tensor.raw());
}

/// The same view, in the form that a plugin may keep in its state. Any other tensor keeps its
/// runtime alive, and the runtime owns that state, so neither would ever end.
inline Tensor keep_in_plugin(const Tensor& tensor) {
  return Tensor::adopt(detail::result_of<tenon_tensor_keep_in_plugin>(tensor.raw()));
}

}  // namespace tenon
