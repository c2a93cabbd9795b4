// The threads that work on one matrix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <tenon/plugin/context.hpp>

#include "library/library.hpp"

namespace tenon::lapack {

/// Some of the runtime's threads, each of which calls the library without the library's threads.
/// Whoever makes one has their slots.
class Team {
 public:
  /// Work is cut for `size` members even if there are fewer `threads`, so that the bits of a result
  /// do not depend on what else the process is doing.
  Team(Context context, Library& library, int size, int threads)
      : context_(context), library_(&library), size_(size), threads_(std::min(size, threads)) {}

  [[nodiscard]] int size() const { return size_; }
  template <class T>
  [[nodiscard]] const Routines<T>& routines() const {
    return library_->routines<T>();
  }

  /// Calls `task(index, member)` for each index below `count`. The tasks begin in order, so one may
  /// wait for an earlier one. No two that run at once have the same member.
  template <class Task>
  void for_each(std::int64_t count, const Task& task) const {
    if (threads_ > 1 && count > 1) return share(count, std::cref(task));
    for (std::int64_t index = 0; index < count; ++index) task(index, 0);
  }

  /// Cuts [0, length) into blocks of `width`, and calls `task(start, width)` likewise.
  template <class Task>
  void for_each_block(Int length, Int width, const Task& task) const {
    for_each((std::int64_t{length} + width - 1) / width, [&](std::int64_t index, int /*member*/) {
      const auto start = static_cast<Int>(index * width);
      task(start, std::min(width, length - start));
    });
  }

  /// The width that gives each member one block of `length`, in whole vectors and cache lines.
  [[nodiscard]] Int share_of(Int length) const {
    return size_ == 1 ? std::max(length, 1) : ((length - 1) / size_ / 16 * 16) + 16;
  }

 private:
  void share(std::int64_t count, const std::function<void(std::int64_t, int)>& task) const;

  Context context_;
  Library* library_;
  int size_;
  int threads_;
};

}  // namespace tenon::lapack
