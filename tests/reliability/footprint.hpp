// What this process holds of the system.
#pragma once

#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>

#if defined(__SANITIZE_ADDRESS__)
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace tenon::test {

#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool is_sanitized = true;
inline std::size_t heap_bytes() { return __sanitizer_get_current_allocated_bytes(); }
#else
inline constexpr bool is_sanitized = false;
inline std::size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}
#endif

struct Footprint {
  std::int64_t threads;
  std::int64_t descriptors;
  std::int64_t mappings;
  /// What has been allocated and not freed, which shows a far smaller leak than the next does.
  std::int64_t heap_bytes;
  std::int64_t resident_bytes;
};

inline Footprint footprint() {
  const auto entries = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  std::ifstream maps("/proc/self/maps");
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {.threads = entries("/proc/self/task"),
          .descriptors = entries("/proc/self/fd"),
          .mappings = std::count(std::istreambuf_iterator(maps), {}, '\n'),
          .heap_bytes = static_cast<std::int64_t>(heap_bytes()),
          .resident_bytes = pages * sysconf(_SC_PAGESIZE)};
}

/// `workers` may have started since `before`, each with its stack and its part of the heap. The
/// allocators may hold `slack` more bytes that are free.
inline void expect_no_growth(const Footprint& before, std::int64_t workers,
                             std::int64_t slack = 3 << 20) {
  const Footprint after = footprint();
  EXPECT_LE(after.threads - before.threads, workers);
  EXPECT_EQ(after.descriptors, before.descriptors);
  EXPECT_LE(after.heap_bytes - before.heap_bytes, (1 + workers) * (16 << 10));
  std::cout << "The heap grew by " << after.heap_bytes - before.heap_bytes
            << " bytes, and resident memory by " << after.resident_bytes - before.resident_bytes
            << ".\n";
  // AddressSanitizer holds freed memory back.
  if (is_sanitized) return;
  EXPECT_LE(after.mappings - before.mappings, 16 + (8 * workers));
  EXPECT_LE(after.resident_bytes - before.resident_bytes, slack + (workers << 20));
}

}  // namespace tenon::test
