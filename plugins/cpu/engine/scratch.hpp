// Working memory for one call.
#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>
#include <type_traits>

namespace tenon::cpu {

/// Hands out memory that lasts as long as it does: from the stack while `stack_bytes` last, so that
/// a small call allocates nothing, and then from the heap.
template <std::size_t stack_bytes>
class Scratch {
 public:
  /// `count` default-initialised values.
  template <class T>
    requires std::is_trivially_destructible_v<T>
  std::span<T> make(std::size_t count) {
    auto* values = static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
    std::uninitialized_default_construct_n(values, count);
    return {values, count};
  }

  /// Bytes that start on a cache line.
  std::byte* buffer(std::size_t bytes) {
    return static_cast<std::byte*>(memory_.allocate(bytes, 64));
  }

 private:
  std::byte stack_[stack_bytes];
  // The default resource is the host's to change.
  std::pmr::monotonic_buffer_resource memory_{stack_, stack_bytes, std::pmr::new_delete_resource()};
};

/// For a call's plan, and for one thread's buffers. A thread's whole stack may be 256 KiB.
using PlanScratch = Scratch<4 << 10>;
using ThreadScratch = Scratch<32 << 10>;

}  // namespace tenon::cpu
