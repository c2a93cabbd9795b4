// Addresses that stand for the blocks of a device whose memory is handles.
#include "core/handles.hpp"

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// The windows fill the addresses from here to 2^63, so differences between them do not overflow.
constexpr std::uint64_t first_window = std::uint64_t{1} << 62;
constexpr std::size_t most_windows = first_window / Handles::window;

std::uint64_t past_first_window(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - first_window;
}

}  // namespace

std::byte* Handles::add(void* handle) {
  if (handle == nullptr) fail(ErrorCode::invalid_argument, "the handle of a block is null");
  const std::scoped_lock lock(mutex_);
  if (first_free_ == SIZE_MAX) {
    if (entries_.size() == most_windows) {
      fail(ErrorCode::out_of_memory, "a device has at most {} blocks at once", most_windows);
    }
    entries_.emplace_back();
    first_free_ = entries_.size() - 1;
  }
  const auto [known, is_new] = positions_.try_emplace(handle, first_free_);
  Entry& entry = entries_[known->second];
  if (is_new) first_free_ = entry.next_free;
  entry.handle = handle;
  ++entry.uses;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads or writes through it.
  return reinterpret_cast<std::byte*>(first_window + (known->second * window));
}

void* Handles::remove(const void* address) noexcept {
  const std::size_t position = past_first_window(address) / window;
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[position];
  if (--entry.uses == 0) {
    positions_.erase(entry.handle);
    entry.next_free = std::exchange(first_free_, position);
  }
  return entry.handle;
}

TenonBlock Handles::find(const void* address) const {
  const std::uint64_t distance = past_first_window(address);
  const std::scoped_lock lock(mutex_);
  if (distance / window >= entries_.size() || entries_[distance / window].uses == 0) {
    fail(ErrorCode::invalid_argument, "the memory is in no block of the device");
  }
  return {entries_[distance / window].handle, distance % window};
}

}  // namespace tenon::core
