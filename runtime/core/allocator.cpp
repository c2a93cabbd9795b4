// The bounded, stream-aware cache over one device's raw memory.
#include "core/allocator.hpp"

#include <bit>

#include "core/error.hpp"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace tenon::core {
namespace {

constexpr std::size_t granule = 64;
/// Bounds the records of tiny blocks, which take more room than the bytes that they count for.
constexpr std::size_t most_cached_blocks = std::size_t{1} << 16;
/// How many blocks to pass over in search of one that needs no wait.
constexpr int longest_search = 16;

struct SizeClass {
  std::size_t index;
  std::size_t capacity;
};

/// For 1 to 2^63 bytes.
SizeClass size_class(std::size_t bytes) {
  const std::size_t last = (bytes - 1) / granule;
  const auto shift = static_cast<std::size_t>(std::bit_width(last >> 4));
  const std::size_t steps = last >> shift;
  return {(shift * 8) + steps, ((steps + 1) << shift) * granule};
}

/// Lets AddressSanitizer see through the cache: only a live block's `bytes` may be touched.
void expose([[maybe_unused]] const Storage& block, [[maybe_unused]] std::size_t bytes,
            [[maybe_unused]] const Device& device) {
#if defined(__SANITIZE_ADDRESS__)
  if (!device.is<Cpu>()) return;
  ASAN_POISON_MEMORY_REGION(block.data, block.capacity);
  ASAN_UNPOISON_MEMORY_REGION(block.data, bytes);
#endif
}

}  // namespace

Allocator::Allocator(const Backend& backend, const Device& device, MemoryLimits limits)
    : backend_(backend), device_(device), limits_(limits) {
  statistics_.size = sizeof(statistics_);
  statistics_.limit_bytes = limits.memory;
}

Storage* Allocator::allocate(std::size_t bytes, const Queue* queue) {
  if (bytes > INT64_MAX) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", bytes);
  const auto [index, capacity] = size_class(bytes);
  Storage* block = nullptr;
  std::unique_lock lock(mutex_);
  if (BySize& blocks = by_size_[index]; !blocks.empty()) [[likely]] {
    block = &blocks.front();
    int searched = 0;
    for (auto other = blocks.begin(); other != blocks.end() && searched++ < longest_search;
         ++other) {
      if (other->uses.confined_to(queue)) {
        block = &*other;
        break;
      }
    }
    remove(*block);
    ++statistics_.reuses;
    statistics_.used_bytes += capacity;
  } else {
    if (capacity > limits_.memory - statistics_.used_bytes) fail_over_limit(bytes);
    // Counted before it is obtained, so that other threads cannot pass the limit meanwhile.
    statistics_.used_bytes += capacity;
    ByAge evicted = evict_down_to(limits_.memory - statistics_.used_bytes);
    lock.unlock();
    give_back(evicted);
    try {
      block = obtain(capacity);
    } catch (...) {
      lock.lock();
      statistics_.used_bytes -= capacity;
      throw;
    }
    lock.lock();
    ++statistics_.allocations;
  }
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, statistics_.used_bytes);
  lock.unlock();
  block->references.reset();
  block->bytes = bytes;
  expose(*block, bytes, device_);
  return block;
}

void Allocator::recycle(Storage* storage) noexcept {
  expose(*storage, 0, device_);
  std::unique_lock lock(mutex_);
  statistics_.used_bytes -= storage->capacity;
  statistics_.cached_bytes += storage->capacity;
  by_size_[size_class(storage->capacity).index].push_front(*storage);
  // A block too large for the cache goes first, and so does not flush the others.
  by_age_.insert(storage->capacity > limits_.cache ? by_age_.begin() : by_age_.end(), *storage);
  if (statistics_.cached_bytes > limits_.cache || by_age_.size() > most_cached_blocks) {
    ByAge evicted = evict_down_to(std::min(limits_.cache, statistics_.cached_bytes - 1));
    lock.unlock();
    give_back(evicted);
  }
}

void Allocator::trim() noexcept {
  std::unique_lock lock(mutex_);
  ByAge evicted = evict_down_to(0);
  lock.unlock();
  give_back(evicted);
}

TenonMemoryStatistics Allocator::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

Storage* Allocator::obtain(std::size_t capacity) {
  auto block = std::make_unique<Storage>();
  void* memory = nullptr;
  const auto ask = [&] {
    return backend_.allocate(backend_.state, device_.index(), capacity, &memory);
  };
  TenonError* error = ask();
  if (tenon_error_code(error) == TENON_ERROR_OUT_OF_MEMORY) {
    tenon_error_free(error);
    trim();
    error = ask();
  }
  if (error != nullptr) {
    const detail::Owner owner(error, tenon_error_free);
    fail(ErrorCode{tenon_error_code(error)}, "cannot allocate {} bytes on {}: {}", capacity,
         device_, tenon_error_message(error));
  }
  block->data = static_cast<std::byte*>(memory);
  block->capacity = capacity;
  return block.release();
}

void Allocator::remove(Storage& block) noexcept {
  by_size_[size_class(block.capacity).index].erase(BySize::s_iterator_to(block));
  by_age_.erase(ByAge::s_iterator_to(block));
  statistics_.cached_bytes -= block.capacity;
}

Allocator::ByAge Allocator::evict_down_to(std::uint64_t bytes) noexcept {
  ByAge evicted;
  while (statistics_.cached_bytes > bytes) {
    Storage& oldest = by_age_.front();
    remove(oldest);
    evicted.push_back(oldest);
  }
  return evicted;
}

void Allocator::give_back(ByAge& blocks) noexcept {
  blocks.clear_and_dispose([&](Storage* block) {
    // If waiting fails, the device has stopped and touches the memory no more.
    tenon_error_free(guard([&] { block->uses.settle(backend_); }));
    expose(*block, block->capacity, device_);
    backend_.deallocate(backend_.state, device_.index(), block->data, block->capacity);
    delete block;
  });
}

void Allocator::fail_over_limit(std::size_t bytes) const {
  fail(ErrorCode::out_of_memory,
       "out of memory on {}: {} bytes were asked for, {} are in use, and the config's memory_limit "
       "is {}",
       device_, bytes, statistics_.used_bytes, limits_.memory);
}

}  // namespace tenon::core
