// Intrusive reference counts, and values that are read without a lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace tenon::core {

/// A count of references that starts at one.
class References {
 public:
  void add() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  /// Returns whether that was the last, which is then not written: a sole owner races with nobody.
  [[nodiscard]] bool drop() noexcept {
    return unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }
  [[nodiscard]] bool unique() const noexcept { return count_.load(std::memory_order_acquire) == 1; }
  void reset(std::int64_t count = 1) noexcept { count_.store(count, std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> count_ = 1;
};

/// A value that is replaced whole, by one writer at a time. Readers take no lock, and may go on
/// using any version for as long as this lives.
template <class T>
class Published {
 public:
  Published() { publish(prepare(T{})); }

  const T& operator*() const noexcept { return *current_.load(std::memory_order_acquire); }
  const T* operator->() const noexcept { return &**this; }

  /// Does all that can fail, so that several values can be published together or not at all.
  [[nodiscard]] const T& prepare(T value) {
    return *versions_.emplace_back(std::make_unique<const T>(std::move(value)));
  }
  void publish(const T& prepared) noexcept { current_.store(&prepared, std::memory_order_release); }

 private:
  std::vector<std::unique_ptr<const T>> versions_;
  std::atomic<const T*> current_ = nullptr;
};

}  // namespace tenon::core
