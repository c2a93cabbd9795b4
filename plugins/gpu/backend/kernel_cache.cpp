// An entry is a file named by the digest of its inputs. It holds a checksum, and then the code.
#include "backend/kernel_cache.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <atomic>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

namespace tenon::gpu {
namespace {

namespace fs = std::filesystem;
using Digest = boost::uuids::uuid;

/// Far above any kernel. A larger file is not read.
constexpr std::uintmax_t largest_entry = std::uintmax_t{1} << 28;

Digest extend(const Digest& digest, const void* data, std::size_t bytes) {
  return boost::uuids::name_generator_sha1(digest)(data, bytes);
}

/// It covers the name, so one kernel's file does not pass for another's.
Digest checksum(const std::string& name, std::span<const std::byte> code) {
  return extend(extend({}, name.data(), name.size()), code.data(), code.size());
}

/// Deletes the oldest entries past the folder's bound. Other files are the user's, and stay.
void prune(const fs::path& folder) {
  constexpr std::uintmax_t most_bytes = std::uintmax_t{256} << 20;
  // Those that a crash has left half written have a suffix.
  const char* const pattern = R"(????????-????-5???-????-????????????@(|.??????))";
  std::error_code error;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> entries;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    if (fnmatch(pattern, file->path().filename().c_str(), FNM_EXTMATCH) != 0) continue;
    entries.emplace(file->last_write_time(error), file->path());
  }
  std::uintmax_t bytes = 0;
  for (const auto& [time, path] : entries) {
    const std::uintmax_t size = fs::file_size(path, error);
    if (error) continue;
    bytes += size;
    if (bytes > most_bytes) unlink(path.c_str());
  }
}

/// Relative paths are ignored, as the XDG specification asks.
const char* absolute_path_in(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && value[0] == '/' ? value : nullptr;
}

}  // namespace

CacheEntry::CacheEntry(const std::string& folder, std::span<const std::string_view> inputs) {
  if (folder.empty()) return;
  Digest digest{};
  for (const std::string_view input : inputs) digest = extend(digest, input.data(), input.size());
  name_ = to_string(digest);
  path_ = folder + "/" + name_;
}

std::vector<std::byte> CacheEntry::read() const {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path_, error);
  if (error || size <= sizeof(Digest) || size > largest_entry) return {};
  Digest expected{};
  std::vector<std::byte> code(size - sizeof(Digest));
  std::ifstream file(path_, std::ios::binary);
  file.read(reinterpret_cast<char*>(&expected), sizeof(Digest));
  file.read(reinterpret_cast<char*>(code.data()), static_cast<std::streamsize>(code.size()));
  if (!file || checksum(name_, code) != expected) return {};
  return code;
}

void CacheEntry::write(std::span<const std::byte> code) const {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::create_directories(fs::path(path_).parent_path(), ignored);
  // Listing a full folder takes as long as compiling a kernel.
  static constinit std::atomic<unsigned> writes = 0;
  if (writes++ % 256 == 0) prune(fs::path(path_).parent_path());
  std::string temporary = path_ + ".XXXXXX";
  const Digest sum = checksum(name_, code);
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return;
  const auto put = [file](const void* data, std::size_t bytes) {
    return ::write(file, data, bytes) == static_cast<ssize_t>(bytes);
  };
  // There is no fsync: what a crash leaves half written fails its checksum.
  const bool written = put(&sum, sizeof sum) && put(code.data(), code.size());
  const bool closed = close(file) == 0;
  if (!written || !closed || std::rename(temporary.c_str(), path_.c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

std::string default_cache_folder() {
  if (const char* cache = absolute_path_in("XDG_CACHE_HOME")) {
    return std::string(cache) + "/tenon/kernels";
  }
  const char* home = absolute_path_in("HOME");
  return home != nullptr ? std::string(home) + "/.cache/tenon/kernels" : "";
}

}  // namespace tenon::gpu
