// A line of progress on standard error, if that is a terminal.
#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

namespace tenon::cli {
namespace {

constexpr const char* clear_line = "\r\033[K";
constexpr std::chrono::milliseconds redraw_interval{100};

}  // namespace

Progress::Progress(std::size_t tensors, std::uint64_t bytes)
    : on_terminal_(::isatty(STDERR_FILENO) != 0), total_tensors_(tensors), total_bytes_(bytes) {
  draw();
}

Progress::~Progress() {
  if (on_terminal_) std::cerr << clear_line;
}

void Progress::advance(std::uint64_t bytes) {
  ++tensors_;
  bytes_ += bytes;
  if (tensors_ == total_tensors_ || std::chrono::steady_clock::now() - drawn_ >= redraw_interval) {
    draw();
  }
}

void Progress::draw() {
  if (!on_terminal_) return;
  constexpr double megabyte = 1e6;
  const std::uint64_t percent = total_bytes_ == 0 ? 100 : bytes_ * 100 / total_bytes_;
  std::cerr << fmt::format("{}{:3}%  {}/{} tensors  {:.1f}/{:.1f} MB", clear_line, percent,
                           tensors_, total_tensors_, static_cast<double>(bytes_) / megabyte,
                           static_cast<double>(total_bytes_) / megabyte);
  drawn_ = std::chrono::steady_clock::now();
}

}  // namespace tenon::cli
