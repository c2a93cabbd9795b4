// Loading and saving tensors as .npy, .npz and safetensors files, and loading GGUF.
//
// A file is read in the format that its content shows, and written in the one that its path's
// extension names. Every save is atomic. A path to read may also be the JSON index of a checkpoint
// in shards, or a checkpoint's folder.
//
// What builds a list is a template only so that hosts without files do not pay to compile it.
// Its template parameters are no part of the API: leave them out.
#pragma once

#include <tenon/c/files.h>

#include <optional>
#include <span>
#include <string>
#include <tenon/detail/metadata.hpp>
#include <tenon/detail/name_index.hpp>
#include <tenon/ops/quantization.hpp>
#include <tenon/runtime.hpp>
#include <vector>

namespace tenon {

enum class FileFormat : TenonFileFormat {
  npy = TENON_FILE_NPY,
  npz = TENON_FILE_NPZ,
  safetensors = TENON_FILE_SAFETENSORS,
  gguf = TENON_FILE_GGUF,
};

/// What a file says of one tensor.
struct FileEntry {
  std::string name;
  DType dtype{};
  Shape shape{};
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A part of a sound file that is no tensor to Tenon, such as an array of text.
struct UnreadableMember {
  std::string name;
  std::string reason;
  /// Of the error that reading it gives: `format` if it is no array at all.
  ErrorCode code{};
};

/// A list in which a tensor can also be found by its name.
struct NamedTensors : std::vector<NamedTensor> {
  /// The tensor of this name, which must exist, in about constant time.
  template <class List = NamedTensors>
  [[nodiscard]] Tensor at(const std::string& name) const {
    const List& list = *this;
    const std::size_t position = list.index.find(list, name);
    if (position != list.size()) return list[position].tensor;
    for (const auto& member : list.unreadable) {
      if (member.name != name) continue;
      throw Error(member.code,
                  "the file's \"" + detail::shown(name) + "\" was not loaded: " + member.reason);
    }
    throw Error(ErrorCode::not_found,
                "there is no tensor \"" + detail::shown(name) + "\" in the list");
  }

  /// What `load_all` had to leave out.
  std::vector<UnreadableMember> unreadable{};
  /// No part of the API. It is public so that the list stays an aggregate.
  detail::NameIndex index{};
};

struct MetadataItem {
  std::string key;
  std::string value;
};

struct LoadOptions {
  /// Converts to this while reading. By default a tensor keeps the file's dtype.
  std::optional<DType> dtype{};
  /// By default the config's.
  std::optional<Device> device{};
  /// A tensor whose bytes the CPU can use as they lie becomes a read-only view of the mapped file,
  /// and any other is read. Nobody may shorten the file while such a view lives.
  bool map = false;
  /// Casts a value that is out of the range of `dtype`, which is otherwise an error.
  bool allow_overflow = false;
  /// Gives constants, as `freeze` does, but without its copy. Mapped tensors always are.
  bool frozen = false;
};

struct SaveOptions {
  /// Only safetensors has metadata.
  std::vector<MetadataItem> metadata{};
  /// Deflates the tensors. Only .npz can.
  bool compress = false;
  /// Casts a value that is out of the range of its entry's dtype, which is otherwise an error.
  bool allow_overflow = false;
};

namespace detail {

/// The C form of LoadOptions, which it borrows.
class RawLoadOptions {
 public:
  explicit RawLoadOptions(const LoadOptions& options) {
    if (options.dtype) {
      dtype_ = static_cast<TenonDType>(*options.dtype);
      raw_.dtype = &dtype_;
    }
    if (options.device) raw_.device = &options.device->raw();
    raw_.map = options.map ? 1 : 0;
    raw_.allow_overflow = options.allow_overflow ? 1 : 0;
    raw_.frozen = options.frozen ? 1 : 0;
  }

  [[nodiscard]] const TenonLoadOptions* get() const { return &raw_; }

 private:
  TenonDType dtype_ = 0;
  TenonLoadOptions raw_ = sized<TenonLoadOptions>();
};

/// The C form of SaveOptions, which it borrows.
template <class RawItem>
class RawSaveOptions {
 public:
  explicit RawSaveOptions(const SaveOptions& options) {
    for (const auto& [key, value] : options.metadata) {
      items_.push_back({whole_text(key), whole_text(value)});
    }
    raw_ = {sizeof(raw_), items_.data(), items_.size(), options.compress ? 1 : 0,
            options.allow_overflow ? 1 : 0};
  }

  [[nodiscard]] const TenonSaveOptions* get() const { return &raw_; }

 private:
  std::vector<RawItem> items_;
  TenonSaveOptions raw_{};
};

}  // namespace detail

/// The format that a path's extension names. The file need not exist.
inline FileFormat file_format(const std::string& path) {
  return FileFormat{detail::result_of<tenon_file_format>(detail::whole_text(path))};
}

/// The tensor of a file that holds exactly one, in any format.
inline Tensor load(const Runtime& runtime, const std::string& path,
                   const LoadOptions& options = {}) {
  return Tensor::adopt(detail::result_of<tenon_file_load>(runtime.raw(), detail::whole_text(path),
                                                          detail::RawLoadOptions(options).get()));
}

/// Saves one tensor. Where the format has names, it is named after the file.
template <class RawItem = TenonMetadataItem>
void save(const std::string& path, const Tensor& tensor, const SaveOptions& options = {}) {
  check(tenon_file_save(detail::whole_text(path), tensor.raw(),
                        detail::RawSaveOptions<RawItem>(options).get()));
}

/// An open file, whose tensors any number of threads may read one at a time.
class FileReader {
 public:
  explicit FileReader(const std::string& path)
      : raw_(detail::result_of<tenon_file_reader_new>(detail::whole_text(path))) {}
  FileReader(FileReader&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
  FileReader& operator=(FileReader other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~FileReader() { tenon_file_reader_free(raw_); }

  [[nodiscard]] FileFormat format() const { return FileFormat{contents().format}; }

  /// What can be read, in the file's order. The tensor of a .npy file is named after the file.
  template <class Entry = FileEntry>
  [[nodiscard]] std::vector<Entry> entries() const {
    std::vector<Entry> result(contents().entry_count);
    for (std::size_t i = 0; i < result.size(); ++i) {
      const auto& [name, dtype, rank, shape] = contents().entries[i];
      result[i] = {name, DType{dtype}, std::span(shape, static_cast<std::size_t>(rank))};
    }
    return result;
  }

  /// The file's other members, and why each cannot be read.
  template <class Member = UnreadableMember>
  [[nodiscard]] std::vector<Member> unreadable() const {
    std::vector<Member> result(contents().unreadable_count);
    for (std::size_t i = 0; i < result.size(); ++i) {
      const auto& [code, name, reason] = contents().unreadable[i];
      result[i] = {name, reason, ErrorCode{code}};
    }
    return result;
  }

  /// The files that it reads: one, or an index and then its shards.
  template <class Path = std::string>
  [[nodiscard]] std::vector<Path> paths() const {
    return std::vector<Path>(contents().paths, contents().paths + contents().path_count);
  }

  template <class Item = MetadataItem>
  [[nodiscard]] std::vector<Item> metadata() const {
    std::vector<Item> result(contents().metadata_count);
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = {contents().metadata[i].key, contents().metadata[i].value};
    }
    return result;
  }

  /// An item of metadata as a bool, a std::int64_t, a double, a std::string or a std::vector of one
  /// of those; or none if there is no such key. An item of another type is an error.
  template <class T>
  [[nodiscard]] std::optional<T> value(const std::string& key) const {
    const TenonMetadataValue* found =
        detail::result_of<tenon_file_reader_value>(raw_, detail::whole_text(key));
    if (found == nullptr) return {};
    return detail::metadata_as<T>(*found, key);
  }

  /// That of a tensor, such as "q4_0", or empty text. An encoded tensor's entry says float32.
  [[nodiscard]] std::string encoding(const std::string& name) const {
    const char* found =
        detail::result_of<tenon_file_reader_encoding>(raw_, detail::whole_text(name));
    return found != nullptr ? found : "";
  }

  /// An encoded tensor as it lies in the file.
  [[nodiscard]] Encoded read_encoded(const Runtime& runtime, const std::string& name,
                                     const LoadOptions& options = {}) const {
    const char* own = nullptr;
    Tensor bytes = Tensor::adopt(detail::result_of<tenon_file_reader_read_encoded>(
        raw_, runtime.raw(), detail::whole_text(name), detail::RawLoadOptions(options).get(),
        &own));
    return {std::move(bytes), own};
  }

  /// An encoded tensor is decoded.
  [[nodiscard]] Tensor read(const Runtime& runtime, const std::string& name,
                            const LoadOptions& options = {}) const {
    return Tensor::adopt(detail::result_of<tenon_file_reader_read>(
        raw_, runtime.raw(), detail::whole_text(name), detail::RawLoadOptions(options).get()));
  }

 private:
  [[nodiscard]] const TenonFileContents& contents() const {
    return *tenon_file_reader_contents(raw_);
  }

  TenonFileReader* raw_;
};

/// A file that is written one tensor at a time. Nothing at its path changes until `commit`.
class FileWriter {
 public:
  /// The entries come first, because a safetensors file begins with them.
  template <class Entry = FileEntry, class RawEntry = TenonFileEntry,
            class RawItem = TenonMetadataItem>
  FileWriter(const std::string& path, const std::vector<Entry>& entries,
             const SaveOptions& options = {}) {
    std::vector<RawEntry> raw_entries(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const auto& [name, dtype, shape] = entries[i];
      raw_entries[i] = {detail::whole_text(name), static_cast<TenonDType>(dtype),
                        static_cast<std::int32_t>(shape.size()), shape.data()};
    }
    check(tenon_file_writer_new(detail::whole_text(path), raw_entries.data(), raw_entries.size(),
                                detail::RawSaveOptions<RawItem>(options).get(), &raw_));
  }
  FileWriter(FileWriter&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
  FileWriter& operator=(FileWriter other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~FileWriter() { tenon_file_writer_free(raw_); }

  /// Supplies one entry, in any order. The tensor has its shape, and any dtype, layout and device.
  void write(const std::string& name, const Tensor& tensor) {
    check(tenon_file_writer_write(raw_, detail::whole_text(name), tensor.raw()));
  }
  /// Puts the file in place, once every entry is written.
  void commit() { check(tenon_file_writer_commit(raw_)); }

 private:
  TenonFileWriter* raw_ = nullptr;
};

/// All that a file holds, in its order.
struct FileContents {
  NamedTensors tensors;
  std::vector<MetadataItem> metadata;
};

/// `load_all(runtime, "model.safetensors").tensors.at("weight")`
template <class Entry = FileEntry, class Member = UnreadableMember, class Contents = FileContents>
Contents load_all(const Runtime& runtime, const std::string& path,
                  const LoadOptions& options = {}) {
  const FileReader reader(path);
  Contents result{{}, reader.metadata()};
  result.tensors.unreadable = reader.unreadable<Member>();
  for (const Entry& entry : reader.entries<Entry>()) {
    result.tensors.push_back({entry.name, reader.read(runtime, entry.name, options)});
  }
  return result;
}

/// `save_all("model.safetensors", {{"weight", w}, {"bias", b}}, {.metadata = {{"step", "9"}}})`
template <class Entry = FileEntry>
void save_all(const std::string& path, const std::vector<NamedTensor>& tensors,
              const SaveOptions& options = {}) {
  std::vector<Entry> entries(tensors.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto& [name, tensor] = tensors[i];
    entries[i] = {name, tensor.dtype(), tensor.shape()};
  }
  FileWriter writer(path, entries, options);
  for (const auto& [name, tensor] : tensors) writer.write(name, tensor);
  writer.commit();
}

}  // namespace tenon
