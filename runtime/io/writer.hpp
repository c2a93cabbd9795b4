// A tensor file of any format while it is being written.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <tenon/files.hpp>
#include <vector>

#include "io/atomic_file.hpp"
#include "io/contents.hpp"
#include "io/output.hpp"

namespace tenon::io {

/// The format that a path's extension names.
FileFormat format_named_by(std::string_view path);

/// Threads may share it, and then take turns.
class Writer {
 public:
  /// By default, the format is the one that the path names.
  Writer(const std::string& path, std::vector<FileEntry> entries, SaveOptions options,
         std::optional<FileFormat> format = {});

  void write(std::string_view name, const Tensor& tensor);
  void commit();

 private:
  enum class State : std::uint8_t { open, failed, committed };

  void require_open() const;

  FileFormat format_;
  bool allow_overflow_;
  Contents contents_;
  AtomicFile file_;
  std::unique_ptr<Output> output_;
  std::mutex mutex_;
  std::vector<bool> written_;
  State state_ = State::open;  ///< `failed` while bytes move, so an exception leaves it so.
};

}  // namespace tenon::io
