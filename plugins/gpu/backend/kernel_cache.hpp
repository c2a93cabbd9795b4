// The cache of compiled kernels on disk, which any number of processes share.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::gpu {

/// One entry of the cache, which need not exist. Nothing here fails for the file system's sake,
/// since the kernel can always be compiled again.
class CacheEntry {
 public:
  /// `inputs` are all that the code depends on. With no folder, nothing is ever kept.
  CacheEntry(const std::string& folder, std::span<const std::string_view> inputs);

  /// Nothing, if the entry is absent or damaged.
  [[nodiscard]] std::vector<std::byte> read() const;
  /// A reader sees the whole of the old entry or of the new one.
  void write(std::span<const std::byte> code) const;

 private:
  std::string name_;
  std::string path_;
};

/// tenon/kernels in the user's cache folder, or nothing if the environment names none.
std::string default_cache_folder();

}  // namespace tenon::gpu
