// The bounded, stream-aware cache over one device's raw memory.
#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstdint>

#include "core/fork.hpp"
#include "core/settings.hpp"
#include "core/storage.hpp"

namespace tenon::core {

/// Sizes are rounded up to one of eight classes for each doubling, and freed blocks wait in their
/// class for reuse. The longest unused go back to the backend when the cache is full, when the
/// limit is near, or when the backend runs out.
class Allocator {
 public:
  Allocator(const Backend& backend, const Device& device, MemoryLimits limits);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator() { trim(); }

  /// A storage with one reference. It prefers a block that only `queue` has used.
  Storage* allocate(std::size_t bytes, const Queue* queue);
  void recycle(Storage* storage) noexcept;
  void trim() noexcept;
  [[nodiscard]] TenonMemoryStatistics statistics() const;

 private:
  template <Storage::Hook Storage::* hook>
  using List =
      boost::intrusive::list<Storage, boost::intrusive::member_hook<Storage, Storage::Hook, hook>>;
  using BySize = List<&Storage::by_size>;
  using ByAge = List<&Storage::by_age>;

  static constexpr std::size_t class_count = std::size_t{64} * 8;

  Storage* obtain(std::size_t capacity);
  void remove(Storage& block) noexcept;
  ByAge evict_down_to(std::uint64_t bytes) noexcept;
  void give_back(ByAge& blocks) noexcept;
  [[noreturn]] void fail_over_limit(std::size_t bytes) const;

  const Backend& backend_;
  Device device_;
  MemoryLimits limits_;

  mutable ForkSafeMutex mutex_;  // Guards what follows. The backend is never called under it.
  std::array<BySize, class_count> by_size_;  // Newest first.
  ByAge by_age_;                             // Oldest first.
  TenonMemoryStatistics statistics_{};
};

}  // namespace tenon::core
