// Writes a .npz file: a ZIP archive whose members are .npy files.
#include <zlib.h>

#include <algorithm>
#include <optional>

#include "io/errors.hpp"
#include "io/npy.hpp"
#include "io/output.hpp"
#include "io/zip.hpp"

namespace tenon::io {
namespace {

/// Whether unpacking a member of this name would write outside the folder, here or on Windows.
bool leaves_folder(std::string name) {
  std::ranges::replace(name, '\\', '/');
  const bool is_absolute = name.starts_with('/') || name.find(":/") == 1;
  return is_absolute || name.starts_with("../") || name.find("/../") != std::string::npos;
}

class Deflater {
 public:
  Deflater() {
    constexpr int memory_level = 8;  // zlib's default
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  /// Passes `emit` the output that is ready. Z_FINISH ends the stream, and begins the next.
  template <class Emit>
  void feed(std::span<const std::byte> bytes, int flush, const Emit& emit) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(output_.data());
      stream_.avail_out = static_cast<uInt>(output_.size());
      deflate(&stream_, flush);
      emit(std::span(output_).first(output_.size() - stream_.avail_out));
    } while (stream_.avail_out == 0);
    if (flush == Z_FINISH) deflateReset(&stream_);
  }

 private:
  z_stream stream_{};
  std::vector<std::byte> output_ = std::vector<std::byte>(std::size_t{64} << 10);
};

std::string extra_field(std::uint64_t id, const std::string& content) {
  return encode(zip::ExtraField{id, content.size()}) + content;
}

/// An extra field that, put at `offset`, ends where a mapped array is aligned.
std::string padding_at(std::uint64_t offset) {
  constexpr std::uint64_t alignment_id = 0xD935;  // as Android's zipalign writes it
  const std::uint64_t end = offset + sizeof(zip::ExtraField) + sizeof(U16);
  std::string content = encode(U16{npy_alignment});
  content.append(-end % npy_alignment, '\0');
  return extra_field(alignment_id, content);
}

class NpzOutput final : public Output {
 public:
  NpzOutput(AtomicFile& file, const Contents& contents, bool compress)
      : file_(file), entries_(contents.entries()) {
    for (const FileEntry& entry : entries_) {
      in_tensor(entry.name, [&] {
        require_utf8(entry.name);
        if (entry.name.size() > max_npz_name_size) {
          fail(ErrorCode::invalid_argument, "a name in a .npz file has at most {} bytes",
               max_npz_name_size);
        }
        if (leaves_folder(entry.name)) {
          fail(ErrorCode::invalid_argument,
               "a name in a .npz file is a path, and this one leads outside the archive; rename "
               "the tensor, or use safetensors");
        }
        if (zip::is_clutter(entry.name + std::string(npy_suffix))) {
          fail(ErrorCode::invalid_argument,
               "archivers give this name to files of their own, so loading would skip it; rename "
               "the tensor, or use safetensors");
        }
        byte_count(entry);
        headers_.push_back(npy_header(entry));
      });
    }
    if (compress) deflater_.emplace();
  }

  void begin(std::size_t entry) override {
    // Deflate can grow data, so ZIP64 starts well below the 4 GiB that need it.
    member_ = {.name = entries_[entry].name + std::string(npy_suffix),
               .zip64 = byte_count(entries_[entry]) > U32::max / 2,
               .header_offset = end_};
    end_ += local_header().size();
    append(std::as_bytes(std::span(headers_[entry])));
  }

  void append(std::span<const std::byte> bytes) override {
    constexpr std::size_t step = std::size_t{1} << 20;  // so the second pass finds it in the cache
    for (std::size_t done = 0; done < bytes.size(); done += step) {
      const auto part = bytes.subspan(done, std::min(step, bytes.size() - done));
      member_.crc = crc32_z(member_.crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
      member_.size += part.size();
      store(part, Z_NO_FLUSH);
    }
  }

  void end() override {
    store({}, Z_FINISH);
    file_.write(member_.header_offset, local_header());
    directory_ += directory_entry();
    require_small_enough(directory_.size(), "directory");
  }

  void finish() override {
    const std::uint64_t count = entries_.size();
    const std::uint64_t size = directory_.size();
    if (count >= U16::max || end_ >= U32::max) {
      directory_ += encode(zip::End64{.count_on_disk = count,
                                      .count = count,
                                      .directory_size = size,
                                      .directory_offset = end_});
      directory_ += encode(zip::End64Locator{.offset = end_ + size});
    }
    directory_ += encode(zip::End{.count_on_disk = std::min(count, U16::max),
                                  .count = std::min(count, U16::max),
                                  .directory_size = size,
                                  .directory_offset = std::min(end_, U32::max)});
    file_.write(end_, directory_);
  }

 private:
  /// The member being written.
  struct Member {
    std::string name;
    bool zip64 = false;  ///< Whether its sizes are in an extra field.
    std::uint64_t header_offset = 0;
    std::uint64_t size = 0;
    std::uint64_t stored_size = 0;
    std::uint64_t crc = 0;
  };

  void store(std::span<const std::byte> bytes, int flush) {
    const auto write = [this](std::span<const std::byte> stored) {
      file_.write(end_, stored);
      end_ += stored.size();
      member_.stored_size += stored.size();
    };
    if (deflater_) {
      deflater_->feed(bytes, flush, write);
    } else {
      write(bytes);
    }
  }

  [[nodiscard]] zip::Member describe(const std::string& extras) const {
    zip::Member record;
    if (member_.zip64 || member_.header_offset >= U32::max) {
      record.version_needed = zip::zip64_version;
    }
    record.method = deflater_ ? zip::deflated : zip::stored;
    record.crc = member_.crc;
    record.stored_size = member_.zip64 ? U32::max : member_.stored_size;
    record.size = member_.zip64 ? U32::max : member_.size;
    record.name_size = member_.name.size();
    record.extra_size = extras.size();
    return record;
  }

  [[nodiscard]] std::string zip64_sizes() const {
    return member_.zip64 ? encode(std::array<U64, 2>{member_.size, member_.stored_size}) : "";
  }

  /// Its length is known from the start, and its checksum and sizes only at the end.
  [[nodiscard]] std::string local_header() const {
    std::string extras = member_.zip64 ? extra_field(zip::zip64_extra_id, zip64_sizes()) : "";
    extras += padding_at(member_.header_offset + sizeof(zip::LocalHeader) + member_.name.size() +
                         extras.size());
    return encode(zip::LocalHeader{.member = describe(extras)}) + member_.name + extras;
  }

  [[nodiscard]] std::string directory_entry() const {
    std::string numbers = zip64_sizes();
    if (member_.header_offset >= U32::max) numbers += encode(U64{member_.header_offset});
    const std::string extras = numbers.empty() ? "" : extra_field(zip::zip64_extra_id, numbers);
    const zip::DirectoryEntry entry{.member = describe(extras),
                                    .header_offset = std::min(member_.header_offset, U32::max)};
    return encode(entry) + member_.name + extras;
  }

  AtomicFile& file_;
  const std::vector<FileEntry>& entries_;
  std::vector<std::string> headers_;  ///< The .npy header of each entry.
  std::optional<Deflater> deflater_;
  Member member_;
  std::string directory_;
  std::uint64_t end_ = 0;
};

}  // namespace

std::unique_ptr<Output> npz_output(AtomicFile& file, const Contents& contents, bool compress) {
  return std::make_unique<NpzOutput>(file, contents, compress);
}

}  // namespace tenon::io
