// A run of bytes in a file, stored or deflated, and its reading from start to end.
#pragma once

#include <tenon/c/base.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/input_file.hpp"
#include "io/little_endian.hpp"

namespace tenon::io {

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  ///< Once inflated.
  /// The size in the file, if the bytes are deflated there.
  std::optional<std::uint64_t> deflated_size{};
  std::optional<std::uint32_t> crc{};
};

class ExtentReader {
 public:
  /// With a runtime, its threads share large reads.
  ExtentReader(const InputFile& file, const Extent& extent, TenonRuntime* runtime = nullptr);
  ExtentReader(const ExtentReader&) = delete;
  ExtentReader& operator=(const ExtentReader&) = delete;
  ~ExtentReader();

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::uint64_t remaining() const { return extent_.size - position_; }

  /// Fills all of `bytes`, or fails. Reading the extent's last byte checks its checksum.
  void read(std::span<std::byte> bytes);
  std::string read_text(std::size_t count);
  template <Packed Record>
  Record read() {
    Record record;
    read(std::as_writable_bytes(std::span(&record, 1)));
    return record;
  }

 private:
  class Inflater;

  void read_stored(std::span<std::byte> bytes) const;

  const InputFile& file_;
  Extent extent_;
  TenonRuntime* runtime_;
  std::unique_ptr<Inflater> inflater_;
  std::uint64_t position_ = 0;
  std::uint64_t crc_ = 0;
};

}  // namespace tenon::io
