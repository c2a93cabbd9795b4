// Writing each format: its headers, and the places of the elements between them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "io/atomic_file.hpp"
#include "io/contents.hpp"

namespace tenon::io {

/// Takes each entry once, from `begin` to `end`: its elements, little-endian and in row-major
/// order.
class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  virtual void begin(std::size_t entry) = 0;
  virtual void append(std::span<const std::byte> bytes) = 0;
  virtual void end() {}
  /// Completes the file, once every entry has ended.
  virtual void finish() {}
};

/// A header, and after it the entries at offsets that are known in advance.
class FlatOutput final : public Output {
 public:
  /// `offsets` count from the header's end, and the entries take `data_size` bytes together.
  FlatOutput(AtomicFile& file, std::string_view header, std::vector<std::uint64_t> offsets,
             std::uint64_t data_size)
      : file_(file), header_size_(header.size()), offsets_(std::move(offsets)) {
    file_.reserve(header_size_ + data_size);
    file_.write(0, header);
  }

  void begin(std::size_t entry) override { position_ = header_size_ + offsets_[entry]; }
  void append(std::span<const std::byte> bytes) override {
    file_.write(position_, bytes);
    position_ += bytes.size();
  }

 private:
  AtomicFile& file_;
  std::uint64_t header_size_;
  std::vector<std::uint64_t> offsets_;
  std::uint64_t position_ = 0;
};

// Each fails at once for contents that its format cannot hold, and borrows its arguments.
std::unique_ptr<Output> npy_output(AtomicFile& file, const Contents& contents);
std::unique_ptr<Output> npz_output(AtomicFile& file, const Contents& contents, bool compress);
std::unique_ptr<Output> safetensors_output(AtomicFile& file, const Contents& contents);

}  // namespace tenon::io
