// What .npy files and the members of .npz archives share.
#pragma once

#include <string>
#include <string_view>
#include <tenon/files.hpp>

namespace tenon::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
/// A header's length is a multiple of this, so that the elements of a mapped file are aligned.
inline constexpr std::size_t npy_alignment = 64;
/// An archive's member is named by its tensor and this.
inline constexpr std::string_view npy_suffix = ".npy";
/// ZIP counts the bytes of a member's name in 16 bits.
inline constexpr std::size_t max_npz_name_size = 65'535 - npy_suffix.size();

/// All that precedes the elements. A dtype that the format lacks is an error.
std::string npy_header(const FileEntry& entry);

}  // namespace tenon::io
