// Cache: things that are slow to make, shared by all threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/fork.hpp"
#include "graph/ir/small_vector.hpp"

namespace tenon::graph {

using Key = SmallVector<std::int64_t, 32>;

enum class Validity : std::uint8_t { valid, suspended, expired };

struct CacheLimits {
  /// It keeps so many, and more while all together have a footprint of at most `bytes`.
  std::size_t count;
  std::size_t bytes = 0;
};

/// It keeps those that were used last. A thing may have a `footprint()` and a `validity()`, and
/// several that are not valid at once may have one key.
template <class T>
class Cache {
 public:
  explicit Cache(CacheLimits limits) : limits_(limits) {}

  /// `make` runs without the lock, so it may use the cache, and two threads may both run it.
  template <class Make>
  std::shared_ptr<const T> get(const Key& key, const Make& make) {
    std::uint64_t hash = 0;
    for (const std::int64_t word : key)
      hash = (hash * 0x9E3779B1) + static_cast<std::uint64_t>(word);
    {
      const std::scoped_lock lock(mutex_);
      if (const Entry* known = find(key, hash)) return known->thing;
    }
    Entry entry{hash, 0, std::make_unique<Key>(key), make()};
    std::shared_ptr<const T> made = entry.thing;
    // What is evicted outlives the lock.
    std::vector<Entry> evicted;
    const std::scoped_lock lock(mutex_);
    if (find(key, hash) != nullptr) return made;
    evicted.reserve(entries_.size());
    entry.used = ++clock_;
    entries_.push_back(std::move(entry));
    evict(evicted);
    return made;
  }

 private:
  /// Bounds the time of a search.
  static constexpr std::size_t most_by_footprint = 1024;

  struct Entry {
    std::uint64_t hash;
    std::uint64_t used;
    std::unique_ptr<Key> key;
    std::shared_ptr<const T> thing;
  };

  static Validity validity_of(const T& thing) {
    if constexpr (requires { thing.validity(); }) return thing.validity();
    return Validity::valid;
  }
  static std::size_t footprint_of(const T& thing) {
    if constexpr (requires { thing.footprint(); }) return thing.footprint();
    return sizeof(T);
  }

  const Entry* find(const Key& key, std::uint64_t hash) {
    for (Entry& entry : entries_) {
      if (entry.hash != hash || *entry.key != key || validity_of(*entry.thing) != Validity::valid)
        continue;
      entry.used = ++clock_;
      return &entry;
    }
    return nullptr;
  }

  void evict(std::vector<Entry>& evicted) {
    std::ranges::sort(entries_, std::greater(), &Entry::used);
    std::size_t kept = 0;
    std::size_t bytes = 0;
    for (Entry& entry : entries_) {
      const bool is_expired = kept != 0 && validity_of(*entry.thing) == Validity::expired;
      if (!is_expired) bytes += footprint_of(*entry.thing);
      const bool fits =
          kept < limits_.count || (bytes <= limits_.bytes && kept < most_by_footprint);
      if (is_expired || !fits) {
        evicted.push_back(std::move(entry));
      } else {
        std::swap(entries_[kept++], entry);
      }
    }
    entries_.resize(kept);
  }

  CacheLimits limits_;
  core::ForkSafeMutex mutex_;
  std::vector<Entry> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace tenon::graph
