// A regular file, or its bytes in memory, that any number of threads read at offsets of their own.
#include "io/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "io/errors.hpp"

namespace tenon::io {

// Without O_NONBLOCK, opening a pipe would wait for a writer. Regular files ignore it.
InputFile::InputFile(const std::string& path)
    : path_(path), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) {
  struct stat status{};
  if (!file_.is_open() || ::fstat(file_.get(), &status) != 0) fail_system("open");
  if (S_ISDIR(status.st_mode)) fail_system("open", EISDIR);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::io, "cannot read from a pipe or a device; use a regular file");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (!file_.is_open()) {
    std::ranges::copy(memory_.subspan(offset, bytes.size()), bytes.begin());
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count < 0) fail_system("read");
    if (count == 0) fail(ErrorCode::io, "the file was shortened after it was opened");
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

std::string InputFile::read_text(std::uint64_t offset, std::size_t count) const {
  std::string text(count, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::shared_ptr<const std::byte> InputFile::map() const {
  const std::scoped_lock lock(mapping_mutex_);
  if (auto mapping = mapping_.lock()) return mapping;
  void* start = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.get(), 0);
  if (start == MAP_FAILED && errno == ENOMEM) {
    fail(ErrorCode::out_of_memory, "cannot map: the process has no room for it");
  }
  if (start == MAP_FAILED) fail_system("map");
  std::shared_ptr<const std::byte> mapping(
      static_cast<const std::byte*>(start),
      [start, size = size_](const std::byte* /*start*/) { ::munmap(start, size); });
  mapping_ = mapping;
  return mapping;
}

}  // namespace tenon::io
