// Host memory. The runtime caches blocks above this.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::cpu {

/// A block aligned to 64 bytes, or null if there is no room. `huge_pages` says whether a large one
/// should be on transparent huge pages.
void* allocate(std::size_t bytes, bool huge_pages) noexcept;

/// `bytes` is what was asked for.
void deallocate(void* memory, std::size_t bytes) noexcept;
/// For whole pages of a block of 2 MiB or more.
void deallocate_part(void* memory, std::size_t bytes) noexcept;

/// Gives the system the pages of the small blocks that have been freed.
void trim() noexcept;

std::int64_t physical_memory() noexcept;

}  // namespace tenon::cpu
