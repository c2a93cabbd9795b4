// Writes the header of a safetensors file, and so decides where each tensor goes.
#include "io/errors.hpp"
#include "io/output.hpp"
#include "io/safetensors.hpp"

namespace tenon::io {
namespace {

void add_item(std::string& list, const std::string& item) {
  if (!list.empty()) list += ',';
  list += item;
}

std::string describe(const FileEntry& entry, std::uint64_t offset) {
  const std::string_view type = safetensors::type_names[static_cast<std::size_t>(entry.dtype)];
  if (type.empty()) {
    fail(ErrorCode::dtype, "safetensors has no {}; use a .npz file, or complex64",
         to_string(entry.dtype));
  }
  if (entry.name == safetensors::metadata_key) {
    fail(ErrorCode::invalid_argument, "safetensors keeps this name for its metadata");
  }
  std::string shape;
  for (const std::int64_t size : entry.shape) add_item(shape, std::to_string(size));
  return core::text(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                    json_string(entry.name), type, shape, offset, offset + byte_count(entry));
}

std::string make_header(const Contents& contents, const std::vector<std::uint64_t>& offsets) {
  std::string metadata;
  for (const auto& [key, value] : contents.metadata()) {
    add_item(metadata, json_string(key) + ':' + json_string(value));
  }
  std::string members;
  if (!metadata.empty())
    members = core::text(R"("{}":{{{}}})", safetensors::metadata_key, metadata);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const FileEntry& entry = contents.entries()[i];
    in_tensor(entry.name, [&] { add_item(members, describe(entry, offsets[i])); });
  }

  constexpr std::size_t alignment = 8;
  std::string object = '{' + members + '}';
  object.append(-object.size() % alignment, ' ');
  require_small_enough(object.size(), "header");
  return encode(safetensors::HeaderSize{object.size()}) + object;
}

}  // namespace

std::unique_ptr<Output> safetensors_output(AtomicFile& file, const Contents& contents) {
  // The format allows no gaps, so wider dtypes go first: then every tensor is aligned for mapping.
  const std::vector<FileEntry>& entries = contents.entries();
  std::vector<std::uint64_t> offsets(entries.size());
  std::int64_t end = 0;
  for (std::size_t width = size_of(DType::complex128); width > 0; width /= 2) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (size_of(entries[i].dtype) != width) continue;
      offsets[i] = static_cast<std::uint64_t>(end);
      if (__builtin_add_overflow(end, byte_count(entries[i]), &end)) fail_system("write", EFBIG);
    }
  }
  const std::string header = make_header(contents, offsets);
  return std::make_unique<FlatOutput>(file, header, std::move(offsets), end);
}

}  // namespace tenon::io
