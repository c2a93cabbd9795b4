// The allocation functions of the test program, which all the libraries in it use.
#include "reliability/failure_injection.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace tenon::test {
namespace {

struct Stack {
  std::array<void*, 128> frames{};
  int depth = 0;

  void capture() noexcept { depth = backtrace(frames.data(), static_cast<int>(frames.size())); }
};

constinit Injection current{};
constinit std::atomic<bool> is_on = false;
constinit std::atomic<std::int64_t> requests = 0;
constinit Stack first_refusal;
constinit std::atomic<std::int64_t> allocations = 0;
constinit std::atomic<std::int64_t> mapped_pages = 0;

/// Unlike dladdr, it searches no symbols, which would take most of a sweep's time.
bool lies_in(void* code, const char* library) noexcept {
  struct Query {
    std::uintptr_t address;
    const char* name;
  } query{reinterpret_cast<std::uintptr_t>(code), library};
  const auto matches = [](dl_phdr_info* object, std::size_t /*size*/, void* state) {
    const auto [address, name] = *static_cast<Query*>(state);
    const auto holds = [offset = address - object->dlpi_addr](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
    };
    return static_cast<int>(
        std::any_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, holds) &&
        std::strstr(object->dlpi_name, name) != nullptr);
  };
  return dl_iterate_phdr(matches, &query) != 0;
}

/// The library, or a shipped plugin.
bool is_tenon(void* code) noexcept { return lies_in(code, "/libtenon"); }

template <class Function>
Function* original(const char* name) noexcept {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::int64_t pages(std::size_t bytes) noexcept {
  return (static_cast<std::int64_t>(bytes) + getpagesize() - 1) / getpagesize();
}

void* allocate(void* caller, std::size_t bytes, std::align_val_t alignment = {}) noexcept {
  // What oneTBB does without memory is not Tenon's to promise.
  if (is_on && !lies_in(caller, "/libtbb") && refuses(Resource::memory)) return nullptr;
  const auto unit = static_cast<std::size_t>(alignment);
  void* memory =
      unit == 0 ? std::malloc(bytes) : std::aligned_alloc(unit, (bytes + unit - 1) / unit * unit);
  if (memory != nullptr) ++allocations;
  return memory;
}

void* or_throw(void* memory) {
  if (memory != nullptr) return memory;
  Stack stack;
  stack.capture();
  throw Refusal(std::ranges::any_of(stack.frames, is_tenon));
}

void deallocate(void* memory) noexcept {
  if (memory != nullptr) --allocations;
  std::free(memory);
}

}  // namespace

Injector::Injector(const Injection& injection) noexcept {
  current = injection;
  requests = 0;
  first_refusal.depth = 0;
  is_on = true;
}

Injector::~Injector() { is_on = false; }

bool refuses(Resource resource) noexcept {
  if (!is_on || resource != current.resource) return false;
  const std::int64_t request = requests++;
  if (request == current.point) first_refusal.capture();
  return request == current.point || (current.lasts && request > current.point);
}

std::int64_t requests_seen() noexcept { return requests; }

void print_first_refusal() noexcept {
  backtrace_symbols_fd(first_refusal.frames.data(), first_refusal.depth, STDERR_FILENO);
}

Holdings Holdings::now() {
  const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return {test::allocations, test::mapped_pages, descriptors};
}

std::string Holdings::text() const {
  return std::to_string(allocations) + " allocations, " + std::to_string(mapped_pages) +
         " mapped pages and " + std::to_string(descriptors) + " file descriptors";
}

}  // namespace tenon::test

using namespace tenon::test;
using std::align_val_t;
using std::nothrow_t;
using std::size_t;

#define CALLER __builtin_return_address(0)
#pragma GCC visibility push(default)

// Each form is replaced, because a sanitizer's own do not call one another.
// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
void* operator new(size_t bytes) { return or_throw(allocate(CALLER, bytes)); }
void* operator new[](size_t bytes) { return or_throw(allocate(CALLER, bytes)); }
void* operator new(size_t bytes, align_val_t to) { return or_throw(allocate(CALLER, bytes, to)); }
void* operator new[](size_t bytes, align_val_t to) { return or_throw(allocate(CALLER, bytes, to)); }
void* operator new(size_t bytes, const nothrow_t&) noexcept { return allocate(CALLER, bytes); }
void* operator new[](size_t bytes, const nothrow_t&) noexcept { return allocate(CALLER, bytes); }
void* operator new(size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return allocate(CALLER, bytes, to);
}
void* operator new[](size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return allocate(CALLER, bytes, to);
}

void operator delete(void* memory) noexcept { deallocate(memory); }
void operator delete[](void* memory) noexcept { deallocate(memory); }
void operator delete(void* memory, size_t) noexcept { deallocate(memory); }
void operator delete[](void* memory, size_t) noexcept { deallocate(memory); }
void operator delete(void* memory, align_val_t) noexcept { deallocate(memory); }
void operator delete[](void* memory, align_val_t) noexcept { deallocate(memory); }
void operator delete(void* memory, size_t, align_val_t) noexcept { deallocate(memory); }
void operator delete[](void* memory, size_t, align_val_t) noexcept { deallocate(memory); }
void operator delete(void* memory, const nothrow_t&) noexcept { deallocate(memory); }
void operator delete[](void* memory, const nothrow_t&) noexcept { deallocate(memory); }
void operator delete(void* memory, align_val_t, const nothrow_t&) noexcept { deallocate(memory); }
void operator delete[](void* memory, align_val_t, const nothrow_t&) noexcept { deallocate(memory); }

extern "C" int posix_memalign(void** result, size_t alignment, size_t bytes) noexcept {
  static auto* const next = original<decltype(posix_memalign)>("posix_memalign");
  return is_tenon(CALLER) && refuses(Resource::memory) ? ENOMEM : next(result, alignment, bytes);
}

extern "C" void* mmap(void* start, size_t bytes, int protection, int flags, int file,
                      off_t offset) noexcept {
  static auto* const next = original<decltype(mmap)>("mmap");
  if (!is_tenon(CALLER)) return next(start, bytes, protection, flags, file, offset);
  if (refuses(Resource::memory)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* mapping = next(start, bytes, protection, flags, file, offset);
  if (mapping != MAP_FAILED) mapped_pages += pages(bytes);
  return mapping;
}

extern "C" int munmap(void* start, size_t bytes) noexcept {
  static auto* const next = original<decltype(munmap)>("munmap");
  if (is_tenon(CALLER)) mapped_pages -= pages(bytes);
  return next(start, bytes);
}

// Waiting for the disk would be most of the time that saving a thousand files takes.
extern "C" int fsync(int) { return 0; }
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

#pragma GCC visibility pop
