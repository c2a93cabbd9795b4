// LateErrors: brings an error that queued work has met to those whom it concerns.
#pragma once

#include <tenon/c/backend.h>

#include <array>
#include <cstdint>
#include <optional>
#include <tenon/error.hpp>
#include <vector>

#include "core/fork.hpp"

namespace tenon::core {

/// A bit for each slot. Storages and streams keep the slots of the work that has gone into them.
using ErrorSlots = std::uint64_t;
static_assert(TENON_ERROR_SLOTS == 64);

/// Of all the devices of a backend, as results move between them without a wait.
///
/// Nothing tells when a thread ends, so a new one takes the slot that has gone unused the longest.
/// It shares that only with threads that may still be owed an error.
class LateErrors {
 public:
  explicit LateErrors(const TenonBackend& backend) : backend_(backend) {}

  /// The calling thread's. From now on, it is told of each error there.
  std::int32_t join_slot();
  /// After a wait: fails, once, if finished work of this thread or in `others` has had an error.
  void raise(std::int32_t device, ErrorSlots others);

 private:
  struct Member {
    std::uint64_t thread;
    /// Since it last joined.
    bool has_waited = false;
    /// One that another thread has taken from the backend.
    std::optional<Error> untold{};
  };
  struct Slot {
    /// The latest to come are last.
    std::vector<Member> members;
    std::uint64_t last_join = 0;
  };

  /// The calling thread's, or nulls.
  std::pair<Slot*, Member*> membership();
  /// Takes an error of the slot from the backend, and keeps it for each member.
  std::optional<Error> collect(Slot& slot);

  const TenonBackend& backend_;
  ForkSafeMutex mutex_;
  std::array<Slot, TENON_ERROR_SLOTS> slots_;
  std::uint64_t join_count_ = 0;
};

}  // namespace tenon::core
