// `tenon convert`: rewrites a file in another format or dtype, one tensor at a time.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <tenon/files.hpp>

#include "core/escape.hpp"
#include "progress.hpp"
#include "startup.hpp"

namespace tenon::cli {
namespace {

std::uint64_t byte_count(const Shape& shape, DType dtype) {
  std::uint64_t bytes = size_of(dtype);
  for (const std::int64_t size : shape) bytes *= static_cast<std::uint64_t>(size);
  return bytes;
}

/// The reader's entries in the dtypes that they are to have.
std::vector<FileEntry> converted_entries(const FileReader& reader, std::optional<DType> dtype) {
  std::vector<FileEntry> entries = reader.entries();
  if (!dtype) return entries;
  // A checkpoint's integers and bools are indices, counters and masks, which rounding would ruin.
  const bool spare_exact = reader.format() != FileFormat::npy && dtypes::floating.contains(*dtype);
  // So it would the options in a checkpoint of training: in float16, AdamW's eps is 0.
  const bool has_options = std::ranges::count(entries, "random.draws", &FileEntry::name) != 0;
  for (FileEntry& entry : entries) {
    if (spare_exact && has_options && entry.dtype == DType::float64 && entry.shape.empty())
      continue;
    if (!spare_exact || dtypes::inexact.contains(entry.dtype)) entry.dtype = *dtype;
  }
  return entries;
}

bool drops_imaginary_parts(const FileReader& reader, DType dtype) {
  return (dtypes::integer | dtypes::floating).contains(dtype) &&
         std::ranges::any_of(reader.entries(), [](const FileEntry& entry) {
           return dtypes::complex.contains(entry.dtype);
         });
}

/// A graph states the dtype of each of its tensors, and does not load with another.
bool breaks_graph(const SaveOptions& options, const FileReader& reader,
                  const std::vector<FileEntry>& targets) {
  return std::ranges::count(options.metadata, "tenon.graph.version", &MetadataItem::key) != 0 &&
         !std::ranges::equal(reader.entries(), targets, {}, &FileEntry::dtype, &FileEntry::dtype);
}

/// Names the first member that cannot be read, and why.
std::string describe_unreadable(const std::vector<UnreadableMember>& members) {
  const std::size_t more = members.size() - 1;
  return fmt::format("tensor \"{}\": {}{}", core::escaped(members[0].name), members[0].reason,
                     more == 0 ? "" : fmt::format(" (and {} more cannot be read)", more));
}

void copy_tensors(const Runtime& runtime, const Device& device, const FileReader& reader,
                  const std::vector<FileEntry>& targets, bool allow_overflow, FileWriter& writer) {
  // The reader and the writer both convert as they go, so a tensor is held in its narrower dtype.
  std::vector<FileEntry> held = reader.entries();
  std::uint64_t total = 0;
  std::uint64_t largest = 0;
  for (std::size_t i = 0; i < held.size(); ++i) {
    total += byte_count(targets[i].shape, targets[i].dtype);
    if (size_of(targets[i].dtype) < size_of(held[i].dtype)) held[i].dtype = targets[i].dtype;
    largest = std::max(largest, byte_count(held[i].shape, held[i].dtype));
  }

  // Cached memory saves page faults, so it stays for as long as it adds little to the peak.
  constexpr std::uint64_t slack = std::uint64_t{16} << 20;
  Progress progress(targets.size(), total);
  std::uint64_t previous = 0;
  for (std::size_t i = 0; i < held.size(); ++i) {
    const auto& [name, dtype, shape] = held[i];
    const std::uint64_t bytes = byte_count(shape, dtype);
    const std::uint64_t fresh = bytes == std::exchange(previous, bytes) ? 0 : bytes;
    if (runtime.memory_statistics(device).cached_bytes + fresh > largest + slack) {
      runtime.trim_memory(device);
    }
    writer.write(name,
                 reader.read(runtime, name,
                             {.dtype = dtype, .device = device, .allow_overflow = allow_overflow}));
    progress.advance(byte_count(shape, targets[i].dtype));
  }
}

class Convert final : public Command {
 public:
  Syntax syntax() override {
    return {
        "convert",
        "Convert between .npy, .npz and .safetensors files, from GGUF, and between dtypes",
        {{.name = "IN",
          .help = "The file to read, or a checkpoint's index or folder",
          .value = &input_,
          .required = true},
         {.name = "OUT",
          .help = "The file to write, in the format of its extension; it may be IN",
          .value = &output_,
          .required = true},
         {"--dtype",
          "The dtype to convert to; a floating one spares a checkpoint's integers and bools",
          &dtype_, "T"},
         {"--allow-overflow", "Cast values that are out of the dtype's range", &allow_overflow_},
         {"--allow-loss",
          "Leave out members that cannot be read, and replace IN though OUT lacks its metadata or "
          "imaginary parts",
          &allow_loss_}}};
  }

  void run(const CommonOptions& options) const override {
    const FileFormat format = parse_argument(file_format, output_);
    std::optional<DType> dtype;
    if (dtype_) dtype = parse_argument(parse_dtype, *dtype_);
    const auto [runtime, device] = start(options);

    const FileReader reader(input_);
    SaveOptions save_options{.metadata = reader.metadata(), .allow_overflow = allow_overflow_};
    const bool drops_metadata = format != FileFormat::safetensors && !save_options.metadata.empty();
    if (drops_metadata) save_options.metadata.clear();

    const std::vector<FileEntry> entries = converted_entries(reader, dtype);
    if (breaks_graph(save_options, reader, entries)) {
      throw Error(ErrorCode::invalid_argument,
                  core::escaped(input_) +
                      ": it holds a graph, which would not load with other dtypes; capture "
                      "the graph in those, or convert to .npz for the tensors alone");
    }
    std::vector<std::string> losses;
    if (drops_metadata) losses.emplace_back("metadata, which only .safetensors files can hold");
    if (reader.format() == FileFormat::gguf && is_one_of(output_, reader.paths()))
      losses.emplace_back("encodings");
    if (dtype && drops_imaginary_parts(reader, *dtype)) losses.emplace_back("imaginary parts");
    refuse_losses(reader, losses);
    for (const UnreadableMember& member : reader.unreadable()) {
      losses.push_back(fmt::format("\"{}\": {}", member.name, member.reason));
    }

    FileWriter writer(output_, entries, save_options);
    // Files are in host memory at both ends, so another device serves only if it is asked for.
    copy_tensors(runtime, device.value_or(Cpu{}), reader, entries, allow_overflow_, writer);
    writer.commit();

    for (const std::string& loss : losses) {
      std::cerr << core::escaped(
                       fmt::format("tenon: warning: {} lacks the input's {}", output_, loss))
                << '\n';
    }
  }

 private:
  /// A warning is enough for `losses` only while the input survives.
  void refuse_losses(const FileReader& reader, const std::vector<std::string>& losses) const {
    const std::vector<std::string> paths = reader.paths();
    const bool replaces_input = is_one_of(output_, paths);
    if (replaces_input && paths.size() > 1) {
      throw UsageError(output_ + " is a part of the checkpoint that is read; write another file");
    }
    if (allow_loss_) return;
    if (const auto members = reader.unreadable(); !members.empty()) {
      throw Error(members[0].code,
                  fmt::format("{}: {}; or convert the rest with --allow-loss",
                              core::escaped(input_), describe_unreadable(members)));
    }
    if (replaces_input && !losses.empty()) {
      throw Error(
          ErrorCode::invalid_argument,
          fmt::format(
              "{}: replacing it would lose its {}; write another file, or give --allow-loss",
              core::escaped(input_), losses[0]));
    }
  }

  std::string input_;
  std::string output_;
  std::optional<std::string> dtype_;
  bool allow_overflow_ = false;
  bool allow_loss_ = false;
};

}  // namespace

std::unique_ptr<Command> make_convert() { return std::make_unique<Convert>(); }

}  // namespace tenon::cli
