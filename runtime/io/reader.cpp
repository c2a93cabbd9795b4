// An open tensor file of any format.
#include "io/reader.hpp"

#include <algorithm>
#include <filesystem>
#include <tenon/ops/views.hpp>

#include "io/elements.hpp"
#include "io/errors.hpp"
#include "io/shards.hpp"

namespace tenon::io {
namespace {

Shape reversed(Shape shape) {
  std::ranges::reverse(shape);
  return shape;
}

/// Column-major order is the row-major order of this view.
Tensor reverse_axes(const Tensor& tensor) {
  Shape axes;
  for (int axis = tensor.ndim(); axis-- > 0;) axes.push_back(axis);
  return permute_dims(tensor, axes);
}

bool can_map(const FileEntry& entry, const Placement& placement) {
  const std::uint64_t offset = placement.extent.offset + placement.header_size;
  return placement.encoding == nullptr && !placement.extent.deflated_size &&
         placement.byte_order == std::endian::native && offset % size_of(entry.dtype) == 0;
}

Tensor map_tensor(const Runtime& runtime, const InputFile& file, const FileEntry& entry,
                  const Placement& placement) {
  const Tensor tensor =
      map_elements(runtime, file, placement.extent.offset + placement.header_size, entry.dtype,
                   placement.column_major ? reversed(entry.shape) : entry.shape);
  return placement.column_major ? reverse_axes(tensor) : tensor;
}

Tensor read_tensor(const Runtime& runtime, const InputFile& file, const FileEntry& entry,
                   const Placement& placement, const LoadOptions& options) {
  const DType dtype = options.dtype.value_or(entry.dtype);
  const Device device = options.device.value_or(runtime.default_device());
  if (options.map && dtype == entry.dtype && device == Cpu{} && can_map(entry, placement)) {
    return map_tensor(runtime, file, entry, placement);
  }
  Tensor tensor = runtime.empty(entry.shape, dtype, device);
  ExtentReader source(file, placement.extent, runtime.raw());
  source.read_text(placement.header_size);  // for the checksum, and because deflate cannot skip
  if (placement.encoding != nullptr) {
    decode_elements(source, *placement.encoding, tensor, options.allow_overflow);
  } else {
    read_elements(source, entry.dtype, placement.byte_order,
                  placement.column_major ? reverse_axes(tensor) : tensor, options.allow_overflow);
  }
  // Nobody else has seen it yet.
  if (options.frozen) tensor.raw()->flags |= TENON_TENSOR_READ_ONLY | TENON_TENSOR_FROZEN;
  return tensor;
}

}  // namespace

Reader::Reader(const std::string& path) {
  const std::string chosen = checkpoint_path(path);
  Index index;
  const auto open = [&] {
    const InputFile& file = files_.emplace_back(chosen);
    const bool is_sharded = is_json(file);
    if (!is_sharded) format_ = recognise(file);
    index = is_sharded ? index_shards(file, files_) : make_index(file, format_);
    if (format_ == FileFormat::gguf) add_gguf_splits(index, files_);
  };
  if (chosen == path) {
    open();
  } else {
    in_file(std::filesystem::path(chosen).filename().native(), open);
  }
  contents_ = std::make_unique<const Contents>(std::move(index.entries), std::move(index.metadata),
                                               ErrorCode::format, std::move(index.unreadable));
  placements_ = std::move(index.placements);
  values_ = std::move(index.values);
}

Tensor Reader::read(const Runtime& runtime, std::size_t index, const LoadOptions& options) const {
  const FileEntry& entry = contents_->entries()[index];
  const Placement& placement = placements_[index];
  return in_tensor(entry.name, [&] {
    return read_tensor(runtime, files_[placement.file], entry, placement, options);
  });
}

const char* Reader::encoding(std::size_t index) const {
  return placements_[index].encoding != nullptr ? placements_[index].encoding->name : nullptr;
}

Tensor Reader::read_bytes(const Runtime& runtime, std::size_t index,
                          const LoadOptions& options) const {
  FileEntry entry = contents_->entries()[index];
  Placement placement = placements_[index];
  return in_tensor(entry.name, [&] {
    const encodings::Encoding* const own = std::exchange(placement.encoding, nullptr);
    if (own == nullptr) fail(ErrorCode::dtype, "it is {}, and not encoded", to_string(entry.dtype));
    if (options.dtype) fail(ErrorCode::invalid_argument, "its bytes cannot be given a dtype");
    entry.dtype = DType::uint8;
    if (entry.shape.empty()) entry.shape = {1};
    entry.shape[-1] = entry.shape[-1] / own->elements * own->bytes;
    return read_tensor(runtime, files_[placement.file], entry, placement, options);
  });
}

}  // namespace tenon::io
