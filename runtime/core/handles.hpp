// Addresses that stand for the blocks of a device whose memory is handles.
#pragma once

#include <tenon/c/backend.h>

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/fork.hpp"

namespace tenon::core {

/// Each handle gets a window of addresses that no processor maps. Views, overlaps, arenas and the
/// cutting of blocks then work as for any other memory.
class Handles {
 public:
  static constexpr std::uint64_t window = std::uint64_t{1} << 40;

  /// The start of its window. A handle that is added twice has one, and must be removed twice.
  std::byte* add(void* handle);
  /// Takes any address in a window, and returns its handle.
  void* remove(const void* address) noexcept;
  /// An address outside all windows is an error.
  [[nodiscard]] TenonBlock find(const void* address) const;

 private:
  struct Entry {
    void* handle = nullptr;
    std::size_t uses = 0;
    /// While it has none: the next such entry.
    std::size_t next_free = SIZE_MAX;
  };

  mutable ForkSafeMutex mutex_;
  std::vector<Entry> entries_;
  std::size_t first_free_ = SIZE_MAX;
  std::unordered_map<void*, std::size_t> positions_;
};

}  // namespace tenon::core
