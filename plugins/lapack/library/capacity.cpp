// Has OpenBLAS map its buffers at a time when the address space is known to be there.
#include "library/capacity.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <span>

namespace tenon::lapack {
namespace {

/// OpenBLAS's 128 MiB, with its guard pages.
constexpr std::size_t buffer_bytes = std::size_t{129} << 20;
/// Any buffer but the first only adds speed, and so must leave the host this much.
constexpr std::size_t slack_bytes = std::size_t{512} << 20;
/// OpenBLAS's code, and that of the libraries that it needs.
constexpr std::size_t code_bytes = std::size_t{64} << 20;

bool can_map(std::size_t bytes) {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return false;
  munmap(memory, bytes);
  return true;
}

}  // namespace

Capacity::Capacity(const support::Library& file)
    : allocate_(file.find_optional<void*(int)>("blas_memory_alloc")),
      free_(file.find_optional<void(void*)>("blas_memory_free")) {}

int Capacity::admit(int wanted) {
  int target = std::min(inside_ + wanted, limit_);
  if (allocate_ != nullptr && free_ != nullptr) {
    while (buffer_count_ < target && add_buffer()) {
    }
    if (buffer_count_ == 0) {
      throw Error(ErrorCode::out_of_memory,
                  "the system refused the 128 MiB of address space that OpenBLAS works in");
    }
    target = std::min(target, buffer_count_);
  }
  return target - std::exchange(inside_, target);
}

bool Capacity::can_load_with(long buffers) {
  return can_map(code_bytes + (buffers * buffer_bytes));
}

/// OpenBLAS gives out its first free buffer, so a new one comes only while the known ones are held.
/// Each thread that is inside may map another meanwhile.
bool Capacity::add_buffer() {
  if (!can_map(((inside_ + 1) * buffer_bytes) + (buffer_count_ == 0 ? 0 : slack_bytes))) {
    return false;
  }
  const auto known = std::span(buffers_).first(buffer_count_);
  std::array<void*, ThreadSlots::total> taken{};
  std::size_t count = 0;
  void* buffer = allocate_(0);
  for (; std::ranges::find(known, buffer) != known.end(); buffer = allocate_(0)) {
    taken.at(count++) = buffer;
  }
  std::ranges::for_each(std::span(taken).first(count), free_);
  if (buffer == nullptr) return false;
  free_(buffer);
  buffers_.at(buffer_count_++) = buffer;
  return true;
}

}  // namespace tenon::lapack
