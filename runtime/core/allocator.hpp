// The bounded, stream-aware cache over one device's raw memory.
#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <cstdint>

#include "core/fork.hpp"
#include "core/handles.hpp"
#include "core/settings.hpp"
#include "core/storage.hpp"

namespace tenon::core {

/// Sizes are rounded up to one of eight classes for each doubling. A small block that is freed
/// waits in its class for reuse. A large one serves the best fit, is cut to size, and joins its
/// free neighbours again. The longest unused go back to the backend when the cache is full, when a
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
  /// Null unless the backend's memory is handles.
  [[nodiscard]] Handles* handles() const noexcept { return handles_.get(); }

 private:
  template <Storage::Hook Storage::* hook>
  using List =
      boost::intrusive::list<Storage, boost::intrusive::member_hook<Storage, Storage::Hook, hook>>;
  using BySize = List<&Storage::by_size>;
  using ByAge = List<&Storage::by_age>;

  struct CapacityOf {
    using type = std::size_t;  // NOLINT(readability-identifier-naming): Boost names it
    std::size_t operator()(const Storage& block) const noexcept { return block.capacity; }
  };
  using ByCapacity = boost::intrusive::multiset<
      Storage,
      boost::intrusive::member_hook<Storage, decltype(Storage::by_capacity), &Storage::by_capacity>,
      boost::intrusive::key_of_value<CapacityOf>>;

  static constexpr std::size_t small_classes = 128;

  Storage* take_small(std::size_t size_class, const Queue* queue) noexcept;
  Storage* take_large(std::size_t capacity, const Queue* queue);
  Storage* take_new(std::size_t bytes, std::size_t capacity, std::unique_lock<ForkSafeMutex>& lock);
  Storage* obtain(std::size_t capacity);
  std::byte* address_of(void* memory, std::size_t capacity);
  Storage* join_neighbours(Storage* block) noexcept;
  void insert(Storage& block) noexcept;
  void remove(Storage& block) noexcept;
  [[nodiscard]] bool may_cut(const Storage& block, std::size_t capacity) const noexcept;
  [[nodiscard]] std::uint64_t most_held() const noexcept;
  void evict(Storage& block, ByAge& evicted) noexcept;
  ByAge evict_down_to(std::uint64_t bytes) noexcept;
  void give_back(ByAge& blocks) noexcept;
  [[noreturn]] void fail_over_limit(std::size_t bytes) const;

  const Backend& backend_;
  Device device_;
  MemoryLimits limits_;
  std::uint64_t most_cached_;
  std::unique_ptr<Handles> handles_;

  mutable ForkSafeMutex mutex_;  // Guards what follows. The backend is never called under it.
  std::array<BySize, small_classes> by_size_;  // Newest first.
  ByCapacity by_capacity_;                     // The large ones; of equals, the newest first.
  ByAge by_age_;                               // Oldest first.
  TenonMemoryStatistics statistics_{};
};

}  // namespace tenon::core
