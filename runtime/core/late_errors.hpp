// LateErrors: brings an error that queued work has met to those whom it concerns.
#pragma once

#include <tenon/c/backend.h>

#include <array>
#include <cstdint>
#include <optional>
#include <tenon/error.hpp>
#include <vector>

#include "core/backend.hpp"

namespace tenon::core {

/// A bit for each slot. Storages and streams keep the slots of the work that has gone into them.
using ErrorSlots = std::uint64_t;
static_assert(TENON_ERROR_SLOTS == 64);

/// Of one device. A thread always has the same slot, which it shares if there are very many.
class LateErrors {
 public:
  LateErrors(const Backend& backend, std::int32_t device) : backend_(backend), device_(device) {}

  /// The calling thread's. From now on, it is told of each error there.
  std::int32_t join_slot();
  /// After a wait: fails, once, if finished work of this thread or in `others` has had an error.
  void raise(ErrorSlots others);

 private:
  struct Member {
    std::uint64_t thread;
    /// One that another thread has taken from the backend.
    std::optional<Error> untold{};
  };

  const Backend& backend_;
  std::int32_t device_;
  ForkSafeMutex mutex_;
  /// The latest to join come last.
  std::array<std::vector<Member>, TENON_ERROR_SLOTS> members_;
};

}  // namespace tenon::core
