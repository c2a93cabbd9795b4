// An open tensor file of any format.
#pragma once

#include <deque>
#include <string>
#include <tenon/files.hpp>
#include <vector>

#include "io/contents.hpp"
#include "io/index.hpp"
#include "io/input_file.hpp"

namespace tenon::io {

/// It does not change after its constructor, so any number of threads may read.
class Reader {
 public:
  explicit Reader(const std::string& path);

  [[nodiscard]] FileFormat format() const { return format_; }
  /// One, or an index and then its shards.
  [[nodiscard]] const std::deque<InputFile>& files() const { return files_; }
  [[nodiscard]] const Contents& contents() const { return *contents_; }
  [[nodiscard]] Tensor read(const Runtime& runtime, std::size_t index,
                            const LoadOptions& options) const;
  /// Null unless the tensor is encoded.
  [[nodiscard]] const char* encoding(std::size_t index) const;
  /// Those of an encoded tensor.
  [[nodiscard]] Tensor read_bytes(const Runtime& runtime, std::size_t index,
                                  const LoadOptions& options) const;
  /// One for each item of metadata, or none if all are text.
  [[nodiscard]] const std::vector<TypedValue>& values() const { return values_; }

 private:
  std::deque<InputFile> files_;
  FileFormat format_ = FileFormat::safetensors;
  std::unique_ptr<const Contents> contents_;
  std::vector<Placement> placements_;
  std::vector<TypedValue> values_;
};

}  // namespace tenon::io
