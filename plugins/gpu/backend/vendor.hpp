// What the Drivers and Compilers of both vendors need.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tenon/error.hpp>
#include <vector>

namespace tenon::gpu {

/// A list of texts, as a C function takes it.
class CStrings {
 public:
  template <class Range, class Projection = std::identity>
  explicit CStrings(const Range& range, Projection project = {}) {
    for (const auto& element : range) add(std::invoke(project, element));
  }
  CStrings(const CStrings&) = delete;
  CStrings& operator=(const CStrings&) = delete;
  ~CStrings() = default;

  void add(std::string_view text) { pointers_.push_back(texts_.emplace_back(text).c_str()); }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(pointers_.size()); }
  [[nodiscard]] const char** data() noexcept { return pointers_.data(); }

 private:
  std::deque<std::string> texts_;
  std::vector<const char*> pointers_;
};

inline std::vector<std::byte> bytes_of(const std::string& text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

inline std::string compiler_failure(const char* compiler, const char* status,
                                    std::string_view log) {
  std::string message = std::string(compiler) + " failed with " + status;
  return log.empty() ? message : message.append(":\n").append(log);
}

/// Its one handle stands for another stream in each thread, so work on it cannot be ordered.
[[noreturn]] inline void refuse_per_thread_stream() {
  throw Error(ErrorCode::invalid_argument,
              "the per-thread default stream cannot be wrapped; make a stream of your own");
}

/// For Properties::description.
inline std::string describe_device(const char* name, std::size_t memory_bytes) {
  constexpr std::size_t gibibyte = std::size_t{1} << 30U;
  return name + (", " + std::to_string((memory_bytes + (gibibyte / 2)) / gibibyte)) + " GiB";
}

}  // namespace tenon::gpu
