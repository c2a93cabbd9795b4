// An open tensor file of any format.
#pragma once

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
  [[nodiscard]] const Contents& contents() const { return *contents_; }
  [[nodiscard]] Tensor read(const Runtime& runtime, std::size_t index,
                            const LoadOptions& options) const;

 private:
  InputFile file_;
  FileFormat format_;
  std::unique_ptr<const Contents> contents_;
  std::vector<Placement> placements_;
};

}  // namespace tenon::io
