// LateErrors: brings an error that queued work has met to those whom it concerns.
#include "core/late_errors.hpp"

#include <bit>

#include "core/error.hpp"
#include "core/thread_state.hpp"

namespace tenon::core {
namespace {

/// Nothing tells when a thread ends, so a slot forgets its earliest.
constexpr std::size_t most_members = 64;

std::int32_t slot_of(std::uint64_t thread) {
  return static_cast<std::int32_t>(thread % TENON_ERROR_SLOTS);
}

}  // namespace

std::int32_t LateErrors::join_slot() {
  const std::uint64_t thread = thread_number();
  const std::scoped_lock lock(mutex_);
  std::vector<Member>& members = members_[slot_of(thread)];
  if (std::ranges::count(members, thread, &Member::thread) == 0) {
    if (members.size() == most_members) members.erase(members.begin());
    members.push_back({thread});
  }
  return slot_of(thread);
}

void LateErrors::raise(ErrorSlots others) {
  if (!backend_.queues_work()) return;
  if (backend_.take_error != nullptr) check(backend_.take_error(backend_.state, device_));
  if (backend_.take_slot_error == nullptr) return;

  const std::uint64_t thread = thread_state.number;
  const std::scoped_lock lock(mutex_);
  std::vector<Member>& own = members_[slot_of(thread)];
  const auto self = std::ranges::find(own, thread, &Member::thread);
  if (self != own.end()) others |= ErrorSlots{1} << slot_of(thread);
  std::optional<Error> found;
  for (; others != 0; others &= others - 1) {
    const int slot = std::countr_zero(others);
    try {
      check(backend_.take_slot_error(backend_.state, device_, slot));
    } catch (const Error& error) {
      found = error;
      for (Member& member : members_[slot]) member.untold = member.untold.value_or(error);
    }
  }
  if (self != own.end() && self->untold) found = std::exchange(self->untold, {});
  if (found) throw Error(*found);
}

}  // namespace tenon::core
