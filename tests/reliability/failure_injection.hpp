// Makes the n-th host allocation or backend call of the process fail, and counts what is held.
#pragma once

#include <cstdint>
#include <new>
#include <string>

namespace tenon::test {

enum class Resource : std::uint8_t {
  /// Every form of operator new, and the posix_memalign and mmap that Tenon's own code calls.
  memory,
  /// The calls of a mock backend that can return an error.
  backend
};

struct Injection {
  Resource resource;
  /// How many requests are granted first.
  std::int64_t point;
  /// Whether all later ones are refused too.
  bool lasts;
};

/// Injects, on all threads, for as long as it lives.
class Injector {
 public:
  explicit Injector(const Injection& injection) noexcept;
  Injector(const Injector&) = delete;
  Injector& operator=(const Injector&) = delete;
  ~Injector();
};

/// Counts one request, and says whether it must fail.
bool refuses(Resource resource) noexcept;
/// How many requests the last Injector saw.
std::int64_t requests_seen() noexcept;
/// Writes the stack of its first refusal to standard error, for addr2line.
void print_first_refusal() noexcept;

/// What operator new throws.
struct Refusal : std::bad_alloc {
  explicit Refusal(bool below) noexcept : is_below_abi(below) {}
  /// Whether libtenon was on the stack, and so must have caught it.
  bool is_below_abi;
};

struct Holdings {
  std::int64_t allocations;
  std::int64_t mapped_pages;
  std::int64_t descriptors;

  static Holdings now();
  bool operator==(const Holdings&) const = default;
  [[nodiscard]] std::string text() const;
};

}  // namespace tenon::test
