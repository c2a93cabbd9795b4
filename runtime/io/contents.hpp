// What a file holds, in terms that all formats share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/files.hpp>
#include <unordered_map>
#include <vector>

namespace tenon::io {

inline constexpr std::uint64_t max_entries = 1'000'000;

/// Fails if a file has more tensors, or more items of metadata, than the limit.
void require_few_enough(std::uint64_t count, std::string_view things);

/// Fails if the part of a file that lists its tensors is larger than the limit.
void require_small_enough(std::uint64_t size, std::string_view part);

/// The bytes of an entry's elements. A negative size, or more bytes than int64 counts, is an error.
std::uint64_t byte_count(const FileEntry& entry);

/// Entries and metadata in their order, with no name or key twice.
class Contents {
 public:
  /// `blame` is the code of any error: the fault is a file's in reading and a caller's in writing.
  Contents(std::vector<FileEntry> entries, std::vector<MetadataItem> metadata, ErrorCode blame,
           std::vector<UnreadableMember> unreadable = {});
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() = default;

  [[nodiscard]] const std::vector<FileEntry>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<MetadataItem>& metadata() const { return metadata_; }
  [[nodiscard]] const std::vector<UnreadableMember>& unreadable() const { return unreadable_; }

  /// The index of the entry with this name, which must exist and be readable.
  [[nodiscard]] std::size_t find(std::string_view name) const;
  /// The index of the entry, which must be the file's only array.
  [[nodiscard]] std::size_t only() const;

 private:
  [[nodiscard]] std::string summary() const;

  std::vector<FileEntry> entries_;
  std::vector<MetadataItem> metadata_;
  std::vector<UnreadableMember> unreadable_;
  /// The keys point into `entries_`, and past its size into `unreadable_`.
  std::unordered_map<std::string_view, std::size_t> indices_;
};

}  // namespace tenon::io
