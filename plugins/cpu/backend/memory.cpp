// Small blocks come from the C library; large ones are mapped, so that freeing one gives it back to
// the system and no advice on pages sticks to the host's heap.
#include "backend/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace tenon::cpu {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;

/// The C library keeps freed memory that lies below any live block. This is how much Tenon has left
/// there since the last trim, and not taken again. It is an estimate, so threads may lose updates.
constinit std::atomic<std::size_t> left_in_heap = 0;
/// Trimming takes time in proportion to the host's whole heap, so it is not done for a trifle.
constexpr std::size_t worth_trimming = std::size_t{1} << 20;
constexpr std::size_t most_left_in_heap = std::size_t{64} << 20;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

/// Maps one huge page too many and trims both ends, since only aligned ranges get huge pages.
void* map_aligned(std::size_t bytes) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  const std::size_t length = round_up(bytes, static_cast<std::size_t>(sysconf(_SC_PAGESIZE)));
  void* mapping =
      mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t lead = round_up(address, huge_page) - address;
  std::byte* block = static_cast<std::byte*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(block + length, huge_page - lead);
  return block;
}

}  // namespace

void* allocate(std::size_t bytes, bool huge_pages) noexcept {
  void* block = nullptr;
  if (bytes < huge_page) {
    if (const std::size_t left = left_in_heap) left_in_heap = left > bytes ? left - bytes : 0;
    return posix_memalign(&block, cache_line, bytes) == 0 ? block : nullptr;
  }
  block = map_aligned(bytes);
  // A kernel without huge pages refuses the advice, and the block is as good as any.
  if (block != nullptr) madvise(block, bytes, huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return block;
}

void deallocate(void* memory, std::size_t bytes) noexcept {
  if (bytes >= huge_page) return deallocate_part(memory, bytes);
  std::free(memory);
  if (left_in_heap.fetch_add(bytes) + bytes > most_left_in_heap) trim();
}

void deallocate_part(void* memory, std::size_t bytes) noexcept { munmap(memory, bytes); }

void trim() noexcept {
  if (left_in_heap < worth_trimming) return;
  left_in_heap = 0;
  malloc_trim(0);
}

std::int64_t physical_memory() noexcept { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace tenon::cpu
