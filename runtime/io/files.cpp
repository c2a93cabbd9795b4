// The C ABI of files: it checks what callers pass, and names the file in every error.
#include <algorithm>
#include <cstring>
#include <span>

#include "io/errors.hpp"
#include "io/reader.hpp"
#include "io/writer.hpp"

struct TenonFileReader {
  explicit TenonFileReader(const char* file_path) : path(file_path), reader(path) {
    for (const auto& [name, dtype, shape] : reader.contents().entries()) {
      entries.push_back({name.c_str(), static_cast<TenonDType>(dtype),
                         static_cast<std::int32_t>(shape.size()), shape.data()});
    }
    for (const auto& [key, value] : reader.contents().metadata()) {
      metadata.push_back({key.c_str(), value.c_str()});
    }
    for (const auto& [name, reason, code] : reader.contents().unreadable()) {
      unreadable.push_back({static_cast<TenonErrorCode>(code), name.c_str(), reason.c_str()});
    }
    for (const auto& file : reader.files()) paths.push_back(file.path().c_str());
    contents = {sizeof(contents),  static_cast<TenonFileFormat>(reader.format()),
                entries.data(),    entries.size(),
                metadata.data(),   metadata.size(),
                unreadable.data(), unreadable.size(),
                paths.data(),      paths.size()};
  }

  /// Made on the first request, as most readers get none.
  const TenonMetadataValue* value(std::string_view key) const {
    const std::scoped_lock lock(values_mutex);
    if (values.empty()) {
      std::unordered_map<std::string_view, Value> all;
      for (std::size_t i = 0; const auto& [name, text] : reader.contents().metadata()) {
        all[name].describe(reader.values().empty() ? nullptr : &reader.values()[i++], text);
      }
      values = std::move(all);
    }
    const auto found = values.find(key);
    return found != values.end() ? &found->second.raw : nullptr;
  }

  struct Value {
    void describe(const tenon::io::TypedValue* typed, const std::string& text) {
      if (typed == nullptr) {
        texts = {{text.data(), text.size()}};
        raw = {sizeof(raw), TENON_KIND_TEXT, 0, 1, nullptr, nullptr, texts.data()};
        return;
      }
      texts.reserve(typed->ends.size());
      for (std::size_t start = 0; const std::size_t end : typed->ends) {
        texts.push_back({typed->characters.data() + start, end - start});
        start = end;
      }
      raw = {sizeof(raw),
             typed->kind,
             typed->is_list ? 1 : 0,
             typed->integers.size() + typed->reals.size() + texts.size(),
             typed->integers.data(),
             typed->reals.data(),
             texts.data()};
    }

    std::vector<TenonText> texts;
    TenonMetadataValue raw{};
  };

  std::string path;
  tenon::io::Reader reader;
  std::vector<TenonFileEntry> entries;
  std::vector<TenonMetadataItem> metadata;
  std::vector<TenonUnreadableMember> unreadable;
  std::vector<const char*> paths;
  TenonFileContents contents{};
  mutable std::mutex values_mutex;
  mutable std::unordered_map<std::string_view, Value> values;
};

struct TenonFileWriter {
  std::string path;
  tenon::io::Writer writer;
};

namespace tenon::io {
namespace {

template <class T>
T* given(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "{} is null", name);
  return pointer;
}

template <class T>
std::span<const T> given(const T* items, std::size_t count, std::string_view name) {
  return {count == 0 ? items : given(items, name), count};
}

/// A caller's struct, with zeros for the members that it was compiled without.
template <class Struct>
Struct widened(const Struct* theirs) {
  Struct ours{};
  if (theirs != nullptr) std::memcpy(&ours, theirs, std::min(theirs->size, sizeof(Struct)));
  return ours;
}

DType known_dtype(TenonDType dtype) {
  if (tenon_dtype_size(dtype) == 0) fail(ErrorCode::dtype, "there is no dtype {}", dtype);
  return DType{dtype};
}

Runtime to_runtime(TenonRuntime* runtime) { return Runtime::share(given(runtime, "the runtime")); }

LoadOptions to_options(const TenonLoadOptions* theirs) {
  const TenonLoadOptions raw = widened(theirs);
  LoadOptions options{
      .map = raw.map != 0, .allow_overflow = raw.allow_overflow != 0, .frozen = raw.frozen != 0};
  if (raw.dtype != nullptr) options.dtype = known_dtype(*raw.dtype);
  if (raw.device != nullptr) options.device = Device(*raw.device);
  return options;
}

SaveOptions to_options(const TenonSaveOptions* theirs) {
  const TenonSaveOptions raw = widened(theirs);
  require_few_enough(raw.metadata_count, "items of metadata");
  SaveOptions options{.compress = raw.compress != 0, .allow_overflow = raw.allow_overflow != 0};
  for (const auto& item : given(raw.metadata, raw.metadata_count, "the metadata")) {
    options.metadata.push_back(
        {given(item.key, "a metadata key"), given(item.value, "a metadata value")});
  }
  return options;
}

std::vector<FileEntry> to_entries(const TenonFileEntry* raw_entries, std::size_t count) {
  require_few_enough(count, "tensors");
  std::vector<FileEntry> entries;
  for (const auto& raw : given(raw_entries, count, "the list of entries")) {
    FileEntry& entry = entries.emplace_back();
    entry.name = given(raw.name, "an entry's name");
    in_tensor(entry.name, [&] {
      if (raw.rank < 0 || raw.rank > TENON_MAX_RANK) {
        fail(ErrorCode::shape, "a tensor has 0 to {} axes, not {}", max_rank, raw.rank);
      }
      entry.dtype = known_dtype(raw.dtype);
      entry.shape = given(raw.shape, static_cast<std::size_t>(raw.rank), "the shape");
    });
  }
  return entries;
}

/// Runs the body of a C function that is given a path.
template <class Body>
TenonError* guard_file(const char* path, const Body& body) {
  return guard([&] {
    if (*given(path, "the file's path") == '\0') {
      fail(ErrorCode::invalid_argument, "the file's path is empty");
    }
    in_file(path, body);
  });
}

/// Runs the body of a C function that is given a reader or a writer.
template <class Handle, class Body>
TenonError* guard_handle(Handle* handle, const Body& body) {
  return guard([&] { in_file(given(handle, "the file's handle")->path, body); });
}

}  // namespace
}  // namespace tenon::io

namespace io = tenon::io;

TenonError* tenon_file_format(const char* path, TenonFileFormat* result) {
  return io::guard_file(path, [&] {
    *io::given(result, "the result") = static_cast<TenonFileFormat>(io::format_named_by(path));
  });
}

TenonError* tenon_file_load(TenonRuntime* runtime, const char* path,
                            const TenonLoadOptions* options, TenonTensor** result) {
  return io::guard_file(path, [&] {
    io::given(result, "the result");
    const io::Reader reader(path);
    *result =
        reader.read(io::to_runtime(runtime), reader.contents().only(), io::to_options(options))
            .release();
  });
}

TenonError* tenon_file_save(const char* path, TenonTensor* tensor,
                            const TenonSaveOptions* options) {
  return io::guard_file(path, [&] {
    const auto source = tenon::Tensor::share(tensor);
    const tenon::FileEntry entry{io::stem_of(path), source.dtype(), source.shape()};
    io::Writer writer(path, {entry}, io::to_options(options));
    writer.write(entry.name, source);
    writer.commit();
  });
}

TenonError* tenon_file_reader_new(const char* path, TenonFileReader** result) {
  return io::guard_file(path, [&] {
    io::given(result, "the result");
    *result = new TenonFileReader(path);
  });
}

const TenonFileContents* tenon_file_reader_contents(const TenonFileReader* reader) {
  static constexpr auto none = tenon::detail::sized<TenonFileContents>();
  return reader != nullptr ? &reader->contents : &none;
}

TenonError* tenon_file_reader_read(const TenonFileReader* reader, TenonRuntime* runtime,
                                   const char* name, const TenonLoadOptions* options,
                                   TenonTensor** result) {
  return io::guard_handle(reader, [&] {
    io::given(result, "the result");
    const std::size_t index = reader->reader.contents().find(io::given(name, "the name"));
    *result =
        reader->reader.read(io::to_runtime(runtime), index, io::to_options(options)).release();
  });
}

TenonError* tenon_file_reader_encoding(const TenonFileReader* reader, const char* name,
                                       const char** result) {
  return io::guard_handle(reader, [&] {
    *io::given(result, "the result") =
        reader->reader.encoding(reader->reader.contents().find(io::given(name, "the name")));
  });
}

TenonError* tenon_file_reader_read_encoded(const TenonFileReader* reader, TenonRuntime* runtime,
                                           const char* name, const TenonLoadOptions* options,
                                           const char** encoding, TenonTensor** result) {
  return io::guard_handle(reader, [&] {
    io::given(result, "the result");
    io::given(encoding, "the encoding");
    const std::size_t index = reader->reader.contents().find(io::given(name, "the name"));
    *result = reader->reader.read_bytes(io::to_runtime(runtime), index, io::to_options(options))
                  .release();
    *encoding = reader->reader.encoding(index);
  });
}

TenonError* tenon_file_reader_value(const TenonFileReader* reader, const char* key,
                                    const TenonMetadataValue** result) {
  return io::guard_handle(
      reader, [&] { *io::given(result, "the result") = reader->value(io::given(key, "the key")); });
}

void tenon_file_reader_free(TenonFileReader* reader) { delete reader; }

TenonError* tenon_file_writer_new(const char* path, const TenonFileEntry* entries,
                                  std::size_t entry_count, const TenonSaveOptions* options,
                                  TenonFileWriter** result) {
  return io::guard_file(path, [&] {
    io::given(result, "the result");
    *result = new TenonFileWriter{
        path, io::Writer(path, io::to_entries(entries, entry_count), io::to_options(options))};
  });
}

TenonError* tenon_file_writer_write(TenonFileWriter* writer, const char* name,
                                    TenonTensor* tensor) {
  return io::guard_handle(writer, [&] {
    writer->writer.write(io::given(name, "the name"), tenon::Tensor::share(tensor));
  });
}

TenonError* tenon_file_writer_commit(TenonFileWriter* writer) {
  return io::guard_handle(writer, [&] { writer->writer.commit(); });
}

void tenon_file_writer_free(TenonFileWriter* writer) { delete writer; }
