// What a format reads a model from.
#include "graph/format/source.hpp"

#include <filesystem>

#include "core/error.hpp"
#include "graph/dynamic/nodes.hpp"
#include "io/contents.hpp"
#include "io/elements.hpp"
#include "io/text.hpp"

using namespace tenon;
using namespace tenon::core;
namespace fs = std::filesystem;

namespace {

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) fail(ErrorCode::io, "cannot open: {}", error.message());
  return result;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

void TenonSource::check_range(std::uint64_t offset, std::uint64_t count) const {
  if (offset > size() || count > size() - offset) {
    fail(ErrorCode::format, "the file is cut short: it has {} bytes, but {} should follow byte {}",
         size(), count, offset);
  }
}

std::string TenonSource::start(std::size_t most) const {
  return file_.read_text(0, std::min<std::uint64_t>(size(), most));
}

void TenonSource::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  check_range(offset, bytes.size());
  file_.read(offset, bytes);
}

Tensor TenonSource::tensor(std::uint64_t offset, DType dtype, const Shape& shape) const {
  const std::uint64_t bytes = io::byte_count({{}, dtype, shape});
  check_range(offset, bytes);
  const auto& [runtime, device, maps, paths] = placement_;
  const bool is_small = bytes <= graph::dynamic::most_on_host * size_of(dtype);
  if (maps && !path().empty() && !is_small && device == Cpu{} && offset % size_of(dtype) == 0 &&
      std::endian::native == std::endian::little) {
    return io::map_elements(runtime, file_, offset, dtype, shape);
  }
  const Tensor tensor = runtime.empty(shape, dtype, is_small ? Device(Cpu{}) : device);
  io::ExtentReader reader(file_, {offset, bytes}, runtime.raw());
  io::read_elements(reader, dtype, std::endian::little, tensor, true);
  return frozen_alias(state(tensor));
}

std::unique_ptr<TenonSource> TenonSource::open(const std::string& name) const {
  return about("the file " + io::quote(name), [&] {
    if (path().empty()) {
      fail(ErrorCode::unsupported, "a model in memory has no folder; load it by its path");
    }
    const fs::path relative(name);
    if (relative.is_absolute() || std::ranges::count(relative, fs::path("..")) != 0) {
      fail(ErrorCode::format, "its path must start in the model's folder, and have no \"..\"");
    }
    const fs::path folder = resolved(fs::path(path()).parent_path() / ".");
    // A download cache links both files into one folder of its own.
    const fs::path linked_folder = resolved(path()).parent_path();
    const fs::path target = resolved(folder / relative);
    if (!lies_in(target, folder) && !lies_in(target, linked_folder)) {
      fail(ErrorCode::format, "it is a link that leads out of the model's folder");
    }
    return std::make_unique<TenonSource>(target.native(), placement_);
  });
}
