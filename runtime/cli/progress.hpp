// A line of progress on standard error, if that is a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace tenon::cli {

/// The line is gone once this is, so that a message after it starts clean.
class Progress {
 public:
  Progress(std::size_t tensors, std::uint64_t bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Counts one more tensor as done.
  void advance(std::uint64_t bytes);

 private:
  void draw();

  bool on_terminal_;
  std::size_t total_tensors_;
  std::uint64_t total_bytes_;
  std::size_t tensors_ = 0;
  std::uint64_t bytes_ = 0;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace tenon::cli
