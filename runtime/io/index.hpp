// Reading each format's headers, which tell what a file holds and where.
#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <tenon/encodings.hpp>
#include <tenon/files.hpp>
#include <vector>

#include "io/extent.hpp"

namespace tenon::io {

/// Where and how a tensor's elements lie in a file.
struct Placement {
  Extent extent{};
  std::size_t header_size = 0;  ///< The elements fill the rest of the extent.
  std::endian byte_order = std::endian::little;
  bool column_major = false;
  std::size_t file = 0;  ///< Which of the reader's files.
  const encodings::Encoding* encoding = nullptr;
};

/// An item of metadata with its type. One of the lists holds it.
struct TypedValue {
  TenonKind kind = TENON_KIND_TEXT;
  bool is_list = false;
  std::vector<std::int64_t> integers{};
  std::vector<double> reals{};
  /// The texts one after another, and where each ends.
  std::string characters{};
  std::vector<std::size_t> ends{};
};

/// Every size in it has been checked against the file.
struct Index {
  std::vector<FileEntry> entries;
  std::vector<Placement> placements;  ///< One for each entry.
  std::vector<MetadataItem> metadata;
  std::vector<UnreadableMember> unreadable;
  /// One for each item of metadata, or none if all are text.
  std::vector<TypedValue> values{};
};

/// How the file starts that Git leaves in place of one that it has not fetched.
inline constexpr std::string_view lfs_pointer = "version https://git-lfs";

/// Goes by the content, as caches and downloads often have no extension, or a wrong one.
FileFormat recognise(const InputFile& file);
/// The same by the first bytes, or none for another kind. An empty file or a stand-in is an error.
std::optional<FileFormat> format_by_start(std::string_view start);
Index make_index(const InputFile& file, FileFormat format);

/// Adds the .npy array that fills an extent: a whole file, or a member of an archive.
void index_npy(const InputFile& file, const Extent& extent, std::string name, Index& index);
Index index_npz(const InputFile& file);
Index index_safetensors(const InputFile& file);
Index index_gguf(const InputFile& file);

}  // namespace tenon::io
