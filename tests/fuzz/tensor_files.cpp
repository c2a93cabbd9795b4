// What must hold for any file of tensors.
#include "tensor_files.hpp"

#include <algorithm>
#include <tenon/files.hpp>
#include <tenon/ops/views.hpp>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

/// Deflate expands by up to 1032, and a tensor is allocated before its data can prove damaged.
constexpr std::size_t most_expansion = 1100;

bool same_contents(const FileContents& a, const FileContents& b) {
  const auto same_tensor = [](const NamedTensor& x, const NamedTensor& y) {
    return x.name == y.name && same(x.tensor, y.tensor);
  };
  const auto same_item = [](const MetadataItem& x, const MetadataItem& y) {
    return x.key == y.key && x.value == y.value;
  };
  return std::ranges::equal(a.tensors, b.tensors, same_tensor) &&
         std::ranges::equal(a.metadata, b.metadata, same_item);
}

void check_conversion(const std::string& path, const FileContents& loaded) {
  const FileReader reader(path);
  for (const auto& [name, tensor] : loaded.tensors) {
    const Tensor expected = runtime().empty(tensor.shape(), DType::int8);
    copy(expected, tensor);
    require(same(reader.read(runtime(), name, {.dtype = DType::int8, .allow_overflow = true}),
                 expected),
            "converting while reading equals converting afterwards");
  }
}

void check_typed_parts(const std::string& path) {
  const FileReader reader(path);
  for (const auto& [key, text] : reader.metadata()) {
    attempt([&] {
      require(reader.value<std::vector<std::string>>(key).has_value(), "each key has a value");
    });
  }
  for (const FileEntry& entry : reader.entries()) {
    if (reader.encoding(entry.name).empty()) continue;
    const Tensor decoded = dequantize(reader.read_encoded(runtime(), entry.name, {.map = true}));
    require(same(reshape(decoded, entry.shape), reader.read(runtime(), entry.name)),
            "reading decodes the bytes");
  }
}

void check_saving(FileFormat format, const FileContents& loaded, bool compress) {
  // A .npy file's tensor is named after it, so the copy keeps the stem.
  std::string path = scratch_path("input.safetensors");
  if (format == FileFormat::npy || format == FileFormat::npz) {
    path = scratch_path(format == FileFormat::npy ? "input.npy" : "input.npz");
  }
  const SaveOptions options{loaded.metadata, compress && format == FileFormat::npz};
  if (const auto error = attempt([&] { save_all(path, loaded.tensors, options); })) {
    const std::string_view message = error->what();
    require(message.find("leads outside the archive") != std::string_view::npos,
            "what loads can be saved", message);
    return;
  }
  require(same_contents(load_all(runtime(), path), loaded), "what is saved loads again equal");
}

void check_file(const std::string& path, std::size_t size) {
  FileContents loaded;
  const auto error =
      attempt_within(most_expansion * size, [&] { loaded = load_all(runtime(), path); });
  if (error) {
    require(std::string_view(error->what()).starts_with(path), "an error names the file");
    // Mapping checks no checksum, so it may well succeed.
    attempt([&] { load_all(runtime(), path, {.map = true}); });
    return;
  }
  require(same_contents(load_all(runtime(), path, {.map = true}), loaded), "mapping is reading");
  for (const UnreadableMember& member : loaded.tensors.unreadable) {
    const auto refusal =
        attempt([&] { std::ignore = FileReader(path).read(runtime(), member.name); });
    require(refusal && std::string_view(refusal->what()).ends_with(member.reason),
            "reading an unreadable member gives its reason");
  }
  check_conversion(path, loaded);
  check_typed_parts(path);
  check_saving(FileReader(path).format(), loaded, size % 2 == 0);
}

}  // namespace

void check_tensor_file(std::string_view content) {
  check_file(write_file("input", content), content.size());
  check_runtime();
}

}  // namespace tenon::fuzz
