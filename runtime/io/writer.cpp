// A tensor file of any format while it is being written.
#include "io/writer.hpp"

#include "io/elements.hpp"
#include "io/errors.hpp"

namespace tenon::io {
namespace {

std::unique_ptr<Output> make_output(FileFormat format, AtomicFile& file, const Contents& contents,
                                    bool compress) {
  if (compress && format != FileFormat::npz) {
    fail(ErrorCode::invalid_argument, "only a .npz file can be compressed");
  }
  if (format == FileFormat::safetensors) return safetensors_output(file, contents);
  if (!contents.metadata().empty()) {
    fail(ErrorCode::invalid_argument, "NumPy's formats have no metadata; use a .safetensors file");
  }
  if (format == FileFormat::npz) return npz_output(file, contents, compress);
  return npy_output(file, contents);
}

}  // namespace

FileFormat format_named_by(std::string_view path) {
  const std::string extension = extension_of(path);
  if (extension == ".npy") return FileFormat::npy;
  if (extension == ".npz") return FileFormat::npz;
  if (extension == ".safetensors") return FileFormat::safetensors;
  if (extension == ".gguf") {
    fail(ErrorCode::invalid_argument,
         "Tenon reads GGUF, but does not write it; end the name with .npz or .safetensors");
  }
  fail(ErrorCode::invalid_argument,
       "the name does not tell the format; end it with .npy, .npz or .safetensors");
}

Writer::Writer(const std::string& path, std::vector<FileEntry> entries, SaveOptions options,
               std::optional<FileFormat> format)
    : format_(format ? *format : format_named_by(path)),
      allow_overflow_(options.allow_overflow),
      contents_(std::move(entries), std::move(options.metadata), ErrorCode::invalid_argument),
      file_(path),
      output_(make_output(format_, file_, contents_, options.compress)),
      written_(contents_.entries().size()) {}

void Writer::write(std::string_view name, const Tensor& tensor) {
  const std::scoped_lock lock(mutex_);
  require_open();
  const std::size_t index = contents_.find(name);
  const FileEntry& entry = contents_.entries()[index];
  in_tensor(entry.name, [&] {
    if (written_[index]) fail(ErrorCode::invalid_argument, "it has been written already");
    if (tensor.shape() != entry.shape) {
      fail(ErrorCode::shape, "its entry has the shape {}, not {}", to_string(entry.shape),
           to_string(tensor.shape()));
    }
    state_ = State::failed;
    output_->begin(index);
    write_elements(tensor, entry.dtype, *output_, allow_overflow_);
    output_->end();
    written_[index] = true;
    state_ = State::open;
  });
}

void Writer::commit() {
  const std::scoped_lock lock(mutex_);
  require_open();
  for (std::size_t i = 0; i < written_.size(); ++i) {
    if (!written_[i]) {
      fail(ErrorCode::invalid_argument, "cannot commit before tensor {} is written",
           quote(contents_.entries()[i].name));
    }
  }
  state_ = State::failed;
  output_->finish();
  file_.commit();
  state_ = State::committed;
}

void Writer::require_open() const {
  if (state_ == State::committed) fail(ErrorCode::invalid_argument, "it is committed already");
  if (state_ == State::failed) {
    fail(ErrorCode::invalid_argument, "an earlier write failed; start again with a new writer");
  }
}

}  // namespace tenon::io
