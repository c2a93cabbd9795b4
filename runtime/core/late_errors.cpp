// LateErrors: brings an error that queued work has met to those whom it concerns.
#include "core/late_errors.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "core/error.hpp"
#include "core/thread_state.hpp"

namespace tenon::core {

std::pair<LateErrors::Slot*, LateErrors::Member*> LateErrors::membership() {
  if (thread_state.number == 0) return {};
  for (Slot& slot : slots_) {
    const auto self = std::ranges::find(slot.members, thread_state.number, &Member::thread);
    if (self != slot.members.end()) return {&slot, &*self};
  }
  return {};
}

std::optional<Error> LateErrors::collect(Slot& slot) {
  if (backend_.take_slot_error == nullptr) return {};
  try {
    const auto index = static_cast<std::int32_t>(&slot - slots_.data());
    for (std::int32_t device = 0; device < backend_.device_count; ++device) {
      check(backend_.take_slot_error(backend_.state, device, index));
    }
    return {};
  } catch (const Error& error) {
    for (Member& member : slot.members) member.untold = member.untold.value_or(error);
    return error;
  }
}

std::int32_t LateErrors::join_slot() {
  const std::scoped_lock lock(mutex_);
  auto [slot, self] = membership();
  if (self == nullptr) {
    slot = std::ranges::min_element(slots_, {}, &Slot::last_join);
    collect(*slot);
    std::erase_if(slot->members, [](const Member& old) { return old.has_waited && !old.untold; });
    constexpr std::size_t most_members = 16;
    if (slot->members.size() == most_members) slot->members.erase(slot->members.begin());
    self = &slot->members.emplace_back(Member{thread_number()});
  }
  self->has_waited = false;
  slot->last_join = ++join_count_;
  return static_cast<std::int32_t>(slot - slots_.data());
}

void LateErrors::raise(std::int32_t device, ErrorSlots others) {
  if (backend_.stream_new == nullptr) return;
  if (backend_.take_error != nullptr) check(backend_.take_error(backend_.state, device));

  const std::scoped_lock lock(mutex_);
  const auto [own, self] = membership();
  if (self != nullptr) others |= ErrorSlots{1} << (own - slots_.data());
  std::optional<Error> found;
  for (; others != 0; others &= others - 1) {
    if (std::optional error = collect(slots_[std::countr_zero(others)])) found = std::move(error);
  }
  if (self != nullptr) {
    self->has_waited = true;
    if (self->untold) found = std::exchange(self->untold, {});
  }
  if (found) throw Error(*found);
}

}  // namespace tenon::core
