// Ownership of a file descriptor.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace tenon::io {

class Descriptor {
 public:
  /// Takes over what `open` returned, be it a failure. It never keeps the number of a closed
  /// standard stream, or what the process prints would land in the file.
  explicit Descriptor(int number = -1) noexcept : number_(number) {
    if (is_open() && number <= STDERR_FILENO) {
      number_ = ::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      ::close(number);
    }
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }

  [[nodiscard]] bool is_open() const noexcept { return number_ >= 0; }
  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_;
};

}  // namespace tenon::io
