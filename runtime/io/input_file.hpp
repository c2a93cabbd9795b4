// A regular file, or its bytes in memory, that any number of threads read at offsets of their own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "io/descriptor.hpp"

namespace tenon::io {

class InputFile {
 public:
  explicit InputFile(const std::string& path);
  /// It borrows them, has no path, and cannot be mapped.
  explicit InputFile(std::span<const std::byte> bytes) : size_(bytes.size()), memory_(bytes) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// As it was when the file was opened.
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// Fills all of `bytes`, or fails.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::size_t count) const;

  /// The whole file in read-only memory. Callers share one mapping, which outlives this object.
  [[nodiscard]] std::shared_ptr<const std::byte> map() const;

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::span<const std::byte> memory_;
  mutable std::mutex mapping_mutex_;
  mutable std::weak_ptr<const std::byte> mapping_;
};

}  // namespace tenon::io
