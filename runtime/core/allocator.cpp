// The bounded, stream-aware cache over one device's raw memory.
#include "core/allocator.hpp"

#include <bit>
#include <memory>
#include <optional>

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
/// From this size on, blocks are cut and joined. Their classes are multiples of 64 KiB.
constexpr std::size_t large = std::size_t{2} << 20;
/// Where parts cannot go back alone, a live one holds at most so many times its size.
constexpr std::size_t most_pinned = 8;
/// By default the cache may add as much as the peak, or if that is less, this.
constexpr std::uint64_t least_allowance = std::uint64_t{32} << 20;
/// And it has this bound, unless freeing memory waits for the device's queued work.
constexpr std::uint64_t usual_cache = std::uint64_t{1} << 30;

struct SizeClass {
  std::size_t index;
  std::size_t capacity;
};

/// For 1 to 2^63 bytes.
constexpr SizeClass size_class(std::size_t bytes) {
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

/// The first of some free blocks that needs no wait, or else the first that suits at all.
template <class Iterator, class Suits>
Storage* choose_block(Iterator next, const Iterator& end, const Queue* queue, const Suits& suits) {
  Storage* chosen = nullptr;
  for (int searched = 0; next != end && searched < longest_search; ++next, ++searched) {
    if (!suits(*next)) continue;
    if (next->uses.confined_to(queue)) return &*next;
    if (chosen == nullptr) chosen = &*next;
  }
  return chosen;
}

bool is_free(const Storage* block) { return block != nullptr && block->by_capacity.is_linked(); }

void unlink(Storage& part) {
  if (part.before != nullptr) part.before->after = nullptr;
  if (part.after != nullptr) part.after->before = nullptr;
  part.before = part.after = nullptr;
}

}  // namespace

Allocator::Allocator(const Backend& backend, const Device& device, MemoryLimits limits)
    : backend_(backend),
      device_(device),
      limits_(limits),
      most_cached_(limits.cache.value_or(backend.queues_work() ? UINT64_MAX : usual_cache)),
      handles_(backend.memory_is_handles != 0 ? std::make_unique<Handles>() : nullptr) {
  static_assert(size_class(large).index < small_classes);
  statistics_.size = sizeof(statistics_);
  statistics_.limit_bytes = limits.memory;
}

Storage* Allocator::allocate(std::size_t bytes, const Queue* queue) {
  if (bytes > INT64_MAX) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", bytes);
  const auto [index, capacity] = size_class(bytes);
  std::unique_lock lock(mutex_);
  Storage* block = capacity < large ? take_small(index, queue) : take_large(capacity, queue);
  if (block != nullptr) [[likely]] {
    ++statistics_.reuses;
    statistics_.used_bytes += capacity;
  } else {
    block = take_new(bytes, capacity, lock);
  }
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, statistics_.used_bytes);
  lock.unlock();
  block->references.reset();
  block->bytes = bytes;
  block->is_exposed.store(false, std::memory_order_relaxed);
  expose(*block, bytes, device_);
  return block;
}

void Allocator::recycle(Storage* storage) noexcept {
  expose(*storage, 0, device_);
  std::unique_lock lock(mutex_);
  statistics_.used_bytes -= storage->capacity;
  insert(storage->whole == 0 ? *storage : *join_neighbours(storage));
  if (statistics_.cached_bytes > most_cached_ || by_age_.size() > most_cached_blocks) {
    ByAge evicted = evict_down_to(std::min(most_cached_, statistics_.cached_bytes - 1));
    lock.unlock();
    give_back(evicted);
  }
}

void Allocator::trim() noexcept {
  std::unique_lock lock(mutex_);
  ByAge evicted = evict_down_to(0);
  lock.unlock();
  give_back(evicted);
  if (backend_.trim != nullptr) backend_.trim(backend_.state, device_.index());
}

TenonMemoryStatistics Allocator::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

inline Storage* Allocator::take_small(std::size_t size_class, const Queue* queue) noexcept {
  BySize& blocks = by_size_[size_class];
  Storage* block =
      choose_block(blocks.begin(), blocks.end(), queue, [](const Storage&) { return true; });
  if (block != nullptr) remove(*block);
  return block;
}

[[gnu::noinline]] Storage* Allocator::take_large(std::size_t capacity, const Queue* queue) {
  Storage* const block = choose_block(
      by_capacity_.lower_bound(capacity), by_capacity_.end(), queue,
      [&](const Storage& other) { return other.capacity == capacity || may_cut(other, capacity); });
  if (block == nullptr) return nullptr;
  std::unique_ptr<Storage> rest;
  if (block->capacity > capacity) {
    rest = std::make_unique<Storage>();
    rest->uses = block->uses;
  }
  remove(*block);
  if (rest == nullptr) return block;
  rest->data = block->data + capacity;
  rest->capacity = std::exchange(block->capacity, capacity) - capacity;
  rest->whole = block->whole;
  rest->before = block;
  rest->after = std::exchange(block->after, rest.get());
  if (rest->after != nullptr) rest->after->before = rest.get();
  insert(*rest.release());
  return block;
}

[[gnu::noinline]] Storage* Allocator::take_new(std::size_t bytes, std::size_t capacity,
                                               std::unique_lock<ForkSafeMutex>& lock) {
  if (capacity > limits_.memory - statistics_.used_bytes) fail_over_limit(bytes);
  // Counted before it is obtained, so that other threads cannot pass the limit meanwhile.
  statistics_.used_bytes += capacity;
  ByAge evicted =
      evict_down_to(std::max(most_held(), statistics_.used_bytes) - statistics_.used_bytes);
  lock.unlock();
  give_back(evicted);
  try {
    Storage* const block = obtain(capacity);
    lock.lock();
    ++statistics_.allocations;
    return block;
  } catch (...) {
    lock.lock();
    statistics_.used_bytes -= capacity;
    throw;
  }
}

Storage* Allocator::obtain(std::size_t capacity) {
  if (handles_ != nullptr && capacity >= Handles::window) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes on {}: a block has under 1 TiB",
         capacity, device_);
  }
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
  block->data = address_of(memory, capacity);
  block->capacity = capacity;
  block->whole = capacity >= large ? capacity : 0;
  return block.release();
}

/// After a failure, the backend has its memory back.
std::byte* Allocator::address_of(void* memory, std::size_t capacity) {
  if (handles_ == nullptr) return static_cast<std::byte*>(memory);
  try {
    return handles_->add(memory);
  } catch (...) {
    backend_.deallocate(backend_.state, device_.index(), memory, capacity);
    throw;
  }
}

[[gnu::noinline]] Storage* Allocator::join_neighbours(Storage* block) noexcept {
  const auto absorb_next = [](Storage* first) {
    const std::unique_ptr<Storage> second(first->after);
    first->capacity += second->capacity;
    first->after = second->after;
    if (first->after != nullptr) first->after->before = first;
  };
  if (is_free(block->after) && block->after->uses.equals(block->uses)) {
    remove(*block->after);
    absorb_next(block);
  }
  if (is_free(block->before) && block->before->uses.equals(block->uses)) {
    block = block->before;
    remove(*block);
    absorb_next(block);
  }
  return block;
}

inline void Allocator::insert(Storage& block) noexcept {
  statistics_.cached_bytes += block.capacity;
  if (block.whole == 0) [[likely]] {
    by_size_[size_class(block.capacity).index].push_front(block);
  } else {
    by_capacity_.insert_before(by_capacity_.lower_bound(block.capacity), block);
  }
  // A block too large for the cache goes first, and so does not flush the others.
  by_age_.insert(block.capacity > most_cached_ ? by_age_.begin() : by_age_.end(), block);
}

inline void Allocator::remove(Storage& block) noexcept {
  if (block.whole == 0) [[likely]] {
    by_size_[size_class(block.capacity).index].erase(BySize::s_iterator_to(block));
  } else {
    by_capacity_.erase(ByCapacity::s_iterator_to(block));
  }
  by_age_.erase(ByAge::s_iterator_to(block));
  statistics_.cached_bytes -= block.capacity;
}

/// A rest that cannot go back could break the limits that the config has set.
bool Allocator::may_cut(const Storage& block, std::size_t capacity) const noexcept {
  return backend_.deallocate_part != nullptr ||
         (limits_.memory == UINT64_MAX && !limits_.cache && block.whole / most_pinned <= capacity);
}

/// Used and cached together.
std::uint64_t Allocator::most_held() const noexcept {
  if (limits_.cache) return limits_.memory;
  const std::uint64_t peak = std::max(statistics_.peak_bytes, statistics_.used_bytes);
  const std::uint64_t share = backend_.memory_bytes != 0 ? backend_.memory_bytes / 2 : UINT64_MAX;
  return std::min({limits_.memory, share, peak + std::max(peak, least_allowance)});
}

/// Does nothing if the block must wait for other parts.
void Allocator::evict(Storage& block, ByAge& evicted) noexcept {
  Storage* first = &block;
  if (backend_.deallocate_part != nullptr) unlink(block);
  while (first->before != nullptr) first = first->before;
  for (const Storage* part = first; part != nullptr; part = part->after) {
    if (part != &block && !is_free(part)) return;
  }
  // The first part goes last, as it frees the memory of all.
  for (Storage* part = first; part != nullptr; part = part->after) {
    remove(*part);
    evicted.push_front(*part);
  }
}

Allocator::ByAge Allocator::evict_down_to(std::uint64_t bytes) noexcept {
  ByAge evicted;
  // Those that are passed over stay, so the last of them marks the place.
  std::optional<ByAge::iterator> passed;
  while (statistics_.cached_bytes > bytes) {
    const auto oldest = passed ? std::next(*passed) : by_age_.begin();
    if (oldest == by_age_.end()) break;
    const std::size_t count = evicted.size();
    evict(*oldest, evicted);
    if (evicted.size() == count) passed = oldest;
  }
  return evicted;
}

void Allocator::give_back(ByAge& blocks) noexcept {
  blocks.clear_and_dispose([&](Storage* block) {
    // If waiting fails, the device has stopped and touches the memory no more.
    tenon_error_free(guard([&] { block->uses.settle(backend_); }));
    expose(*block, block->capacity, device_);
    if (backend_.deallocate_part != nullptr && block->capacity < block->whole) {
      backend_.deallocate_part(backend_.state, device_.index(), block->data, block->capacity);
    } else if (block->before == nullptr) {
      backend_.deallocate(backend_.state, device_.index(),
                          handles_ != nullptr ? handles_->remove(block->data) : block->data,
                          std::max(block->capacity, block->whole));
    }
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
