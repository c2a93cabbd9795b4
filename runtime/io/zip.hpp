// The records of the ZIP format that .npz files use, as PKWARE's APPNOTE.TXT lays them out.
//
// minizip is no help here: Debian 12's takes every ZIP64 size for 0xFFFFFFFF.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/little_endian.hpp"

namespace tenon::io::zip {

inline constexpr std::uint64_t stored = 0;
inline constexpr std::uint64_t deflated = 8;

inline constexpr std::uint64_t encrypted_flag = 1;
inline constexpr std::uint64_t utf8_flag = 1 << 11;

/// Release 4.5 of the format brought ZIP64.
inline constexpr std::uint64_t zip64_version = 45;
inline constexpr std::uint64_t zip64_extra_id = 1;

/// What the local header and the directory both say of a member. A size of U32::max means that the
/// real one is in the ZIP64 extra field.
struct Member {
  U16 version_needed = 20;
  U16 flags = utf8_flag;
  U16 method = stored;
  U16 time;
  U16 date = (1 << 5) | 1;  ///< 1980-01-01, so that equal tensors give equal files.
  U32 crc;
  U32 stored_size;
  U32 size;
  U16 name_size;
  U16 extra_size;
};

/// Followed by the name, the extra fields and the member's bytes.
struct LocalHeader {
  U32 signature = 0x04034B50;
  Member member{};
};

/// Followed by the name, the extra fields and a comment.
struct DirectoryEntry {
  U32 signature = 0x02014B50;
  U16 made_by = (3 << 8) | zip64_version;  ///< On Unix.
  Member member{};
  U16 comment_size{};
  U16 disk{};
  U16 internal_attributes{};
  U32 external_attributes = 0100644UL << 16;  ///< A regular file's mode.
  U32 header_offset{};
};

/// Followed by `size` bytes.
struct ExtraField {
  U16 id;
  U16 size;
};

/// Follows the directory, if a number is too large for End.
struct End64 {
  U32 signature = 0x06064B50;
  U64 size_of_rest = 44;
  U16 made_by = zip64_version;
  U16 version_needed = zip64_version;
  U32 disk{};
  U32 directory_disk{};
  U64 count_on_disk{};
  U64 count{};
  U64 directory_size{};
  U64 directory_offset{};
};

/// Comes just before End, if there is an End64.
struct End64Locator {
  U32 signature = 0x07064B50;
  U32 disk{};
  U64 offset{};
  U32 disk_count = 1;
};

/// Ends the archive, but for a comment.
struct End {
  U32 signature = 0x06054B50;
  U16 disk{};
  U16 directory_disk{};
  U16 count_on_disk{};
  U16 count{};
  U32 directory_size{};
  U32 directory_offset{};
  U16 comment_size{};
};

static_assert(sizeof(LocalHeader) == 30 && sizeof(DirectoryEntry) == 46 && sizeof(End64) == 56 &&
              sizeof(End64Locator) == 20 && sizeof(End) == 22);

/// What archivers add when a user zips a folder of arrays.
inline bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.ends_with(".DS_Store") ||
         (name.starts_with("__MACOSX/") && name.substr(name.rfind('/')).starts_with("/._"));
}

}  // namespace tenon::io::zip
