// An open tensor file of any format.
#include "io/reader.hpp"

#include <algorithm>
#include <tenon/ops/views.hpp>

#include "io/elements.hpp"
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

/// Goes by the content, as caches and downloads often have no extension, or a wrong one.
FileFormat recognise(const InputFile& file) {
  constexpr std::string_view lfs_pointer = "version https://git-lfs";
  const std::string start =
      file.read_text(0, std::min<std::uint64_t>(file.size(), lfs_pointer.size()));
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  // This precedes the test for ZIP, whose signatures are also possible sizes of a header.
  if (starts_safetensors(start)) return FileFormat::safetensors;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return FileFormat::npz;

  if (start.empty()) fail(ErrorCode::format, "the file is empty");
  if (start == lfs_pointer) {
    fail(ErrorCode::format, "it is a Git LFS pointer, not the data; run \"git lfs pull\"");
  }
  fail(ErrorCode::format, "it is not a .npy, .npz or safetensors file: it starts with {}",
       quote(start));
}

Index make_index(const InputFile& file, FileFormat format, const std::string& path) {
  if (format == FileFormat::npz) return index_npz(file);
  if (format == FileFormat::safetensors) return index_safetensors(file);
  Index index;
  index_npy(file, {.size = file.size()}, stem_of(path), index);
  return index;
}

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
  return !placement.extent.deflated_size && placement.byte_order == std::endian::native &&
         offset % size_of(entry.dtype) == 0;
}

Tensor map_tensor(const Runtime& runtime, const InputFile& file, const FileEntry& entry,
                  const Placement& placement) {
  auto mapping = file.map();
  const void* data = mapping.get() + placement.extent.offset + placement.header_size;
  const Tensor tensor =
      runtime.wrap(data, entry.dtype, placement.column_major ? reversed(entry.shape) : entry.shape,
                   {.deleter = [mapping]() mutable { mapping.reset(); }});
  return placement.column_major ? reverse_axes(tensor) : tensor;
}

}  // namespace

Reader::Reader(const std::string& path) : file_(path), format_(recognise(file_)) {
  Index index = make_index(file_, format_, path);
  contents_ = std::make_unique<const Contents>(std::move(index.entries), std::move(index.metadata),
                                               ErrorCode::format);
  placements_ = std::move(index.placements);
}

Tensor Reader::read(const Runtime& runtime, std::size_t index, const LoadOptions& options) const {
  const FileEntry& entry = contents_->entries()[index];
  const Placement& placement = placements_[index];
  const DType dtype = options.dtype.value_or(entry.dtype);
  const Device device = options.device.value_or(runtime.default_device());

  return in_tensor(entry.name, [&] {
    if (options.map && dtype == entry.dtype && device == Cpu{} && can_map(entry, placement)) {
      return map_tensor(runtime, file_, entry, placement);
    }
    Tensor tensor = runtime.empty(entry.shape, dtype, device);
    ExtentReader source(file_, placement.extent, runtime.raw());
    source.read_text(placement.header_size);  // for the checksum, and because deflate cannot skip
    read_elements(source, entry.dtype, placement.byte_order,
                  placement.column_major ? reverse_axes(tensor) : tensor);
    return tensor;
  });
}

}  // namespace tenon::io
