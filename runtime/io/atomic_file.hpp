// A new file that takes the place of a path all at once, or not at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/descriptor.hpp"

namespace tenon::io {

/// A random name for a file that should not outlive a save.
std::string hidden_name();

/// Until the commit the file has no name, so that even a kill leaves nothing behind. On a file
/// system without such files it has a hidden name, which the destructor removes.
class AtomicFile {
 public:
  /// Follows symbolic links, and gives the new file the permissions of one that it will replace.
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Claims the room for a file of this size, so that a full disk shows before the work is done.
  void reserve(std::uint64_t size);
  void write(std::uint64_t offset, std::span<const std::byte> bytes);
  void write(std::uint64_t offset, std::string_view text) {
    write(offset, std::as_bytes(std::span(text)));
  }
  /// Waits for the disk, and gives the file a second name. Returns false if links cannot do that.
  [[nodiscard]] bool add_name(const std::string& path);
  /// Waits for the disk, and puts the file in place.
  void commit();

 private:
  AtomicFile() = default;

  void create(mode_t mode);
  [[nodiscard]] std::string descriptor_path() const;
  [[nodiscard]] bool link_as(const std::string& name) const;

  Descriptor folder_;  ///< Held open, so that the host may change its working directory.
  std::string name_;
  Descriptor file_;
  std::string temporary_name_;  ///< Empty while the file has none.
  std::uint64_t unsent_ = 0;    ///< Bytes written since the disk was last told to start.
};

}  // namespace tenon::io
