// Cache: a few things that are slow to make, shared by all threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/fork.hpp"
#include "graph/small_vector.hpp"

namespace tenon::graph {

using Key = SmallVector<std::int64_t, 32>;

/// It keeps those that were used last.
template <class T>
class Cache {
 public:
  explicit Cache(std::size_t capacity) : capacity_(capacity) {}

  /// `make` runs without the lock, so it may use the cache, and two threads may both run it.
  template <class Make>
  std::shared_ptr<const T> get(const Key& key, const Make& make) {
    if (auto known = find(key)) return known;
    Entry entry{key, make()};
    std::shared_ptr<const T> made = entry.thing;
    // What is evicted outlives the lock, in `entry`.
    const std::scoped_lock lock(mutex_);
    if (std::ranges::find(entries_, key, &Entry::key) != entries_.end()) return made;
    if (entries_.size() < capacity_) entries_.emplace_back();
    entry.used = ++clock_;
    std::swap(entry, *std::ranges::min_element(entries_, {}, &Entry::used));
    return made;
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const T> thing;
    std::uint64_t used = 0;
  };

  std::shared_ptr<const T> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto entry = std::ranges::find(entries_, key, &Entry::key);
    if (entry == entries_.end()) return nullptr;
    entry->used = ++clock_;
    return entry->thing;
  }

  std::size_t capacity_;
  core::ForkSafeMutex mutex_;
  std::vector<Entry> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace tenon::graph
