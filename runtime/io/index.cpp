// Tells a file's format from its content, and reads its headers accordingly.
#include "io/index.hpp"

#include <algorithm>

#include "io/errors.hpp"
#include "io/npy.hpp"
#include "io/safetensors.hpp"

namespace tenon::io {
namespace {

/// JSON follows the header's size. Space before its brace tells less, so the size must fit as well.
bool starts_safetensors(std::string_view start) {
  constexpr std::size_t header_start = sizeof(safetensors::HeaderSize);
  if (start.size() <= header_start) return false;
  const bool spaced = start.find_first_of(" \t\r\n", header_start) == header_start;
  return start[header_start] == '{' || (spaced && start.substr(4, 4) == encode(U32{0}));
}

}  // namespace

std::optional<FileFormat> format_by_start(std::string_view start) {
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  if (start.starts_with("GGUF")) return FileFormat::gguf;
  // This precedes the test for ZIP, whose signatures are also possible sizes of a header.
  if (starts_safetensors(start)) return FileFormat::safetensors;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return FileFormat::npz;

  if (start.empty()) fail(ErrorCode::format, "the file is empty");
  if (start.starts_with(lfs_pointer)) {
    fail(ErrorCode::format, "it is a Git LFS pointer, not the data; run \"git lfs pull\"");
  }
  return {};
}

FileFormat recognise(const InputFile& file) {
  const std::string start =
      file.read_text(0, std::min<std::uint64_t>(file.size(), lfs_pointer.size()));
  if (const auto format = format_by_start(start)) return *format;
  fail(ErrorCode::format, "it is not a .npy, .npz, safetensors or GGUF file: it starts with {}",
       quote(start));
}

Index make_index(const InputFile& file, FileFormat format) {
  if (format == FileFormat::npz) return index_npz(file);
  if (format == FileFormat::safetensors) return index_safetensors(file);
  if (format == FileFormat::gguf) return index_gguf(file);
  Index index;
  index_npy(file, {.size = file.size()}, stem_of(file.path()), index);
  return index;
}

}  // namespace tenon::io
