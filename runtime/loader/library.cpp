// Finding plugin files, and opening one without putting the process at risk.
#include "loader/library.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <boost/dll/shared_library.hpp>
#include <climits>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/floating_point.hpp"

// The linker's name for this library's own ELF header.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT

namespace tenon::loader {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view shipped_prefix = "libtenon_";

[[noreturn]] void reject(const std::string& reason) { throw Error(ErrorCode::plugin, reason); }

std::uintmax_t regular_file_size(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    if (!error) reject("it is not a regular file");
    std::error_code ignored;
    reject(fs::is_symlink(path, ignored) ? "it is a link to nothing: " + error.message()
                                         : error.message());
  }
  return fs::file_size(path);
}

/// The dynamic loader maps segments without asking whether the file has them, and the process dies
/// when it touches the missing part.
void check_segments(const fs::path& path) {
  const std::uintmax_t size = regular_file_size(path);
  std::ifstream file(path, std::ios::binary);
  if (!file) reject(std::generic_category().message(errno));
  const auto read = [&](auto& record) {
    return static_cast<bool>(file.read(reinterpret_cast<char*>(&record), sizeof(record)));
  };
  const auto check_within = [&](std::uintmax_t offset, std::uintmax_t bytes) {
    if (offset > size || bytes > size - offset) {
      reject(
          core::text("it is truncated: it has {} bytes, and its contents reach past them", size));
    }
  };

  ElfW(Ehdr) header{};
  if (!read(header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    reject("it is not a shared object: it has no ELF header");
  }
  if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
      header.e_machine != __ehdr_start.e_machine) {
    reject("it was built for another kind of processor");
  }
  check_within(header.e_phoff, std::uintmax_t{header.e_phnum} * sizeof(ElfW(Phdr)));
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  ElfW(Phdr) segment{};
  for (int i = 0; i < header.e_phnum && read(segment); ++i) {
    check_within(segment.p_offset, segment.p_filesz);
  }
  // A copy that reserved its length first has zeros where it has not come yet, and linkers put
  // the table of sections last.
  if (header.e_shnum > 1) {
    ElfW(Shdr) last{};
    check_within(header.e_shoff, std::uintmax_t{header.e_shnum} * sizeof(last));
    file.seekg(
        static_cast<std::streamoff>(header.e_shoff + ((header.e_shnum - 1U) * sizeof(last))));
    if (!read(last) || last.sh_type == SHT_NULL) reject("it is incomplete: its end is blank");
  }
}

}  // namespace

// This and resolve_path call the C library. Without memory, libstdc++ 12 ends the process in a
// directory_iterator, and crashes in `canonical` as it appends to a path that ends with a slash.
Folder list_folder(const std::string& path) {
  Folder folder{resolve_path(path), false, {}, {}};
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(opendir(folder.path.c_str()));
  while (entries != nullptr) {
    errno = 0;
    const dirent* entry = readdir(entries.get());  // NOLINT(concurrency-mt-unsafe): it is ours
    if (entry == nullptr) break;
    const fs::path file = folder.path / fs::path(entry->d_name);
    if (file.extension() == ".so") folder.files.push_back(file);
  }
  const int error = errno;
  folder.exists = error != ENOENT;
  if (error != 0 && folder.exists) folder.problem = std::generic_category().message(error);
  std::ranges::sort(folder.files, {}, [](const std::string& file) {
    return std::pair(!fs::path(file).filename().native().starts_with(shipped_prefix), file);
  });
  return folder;
}

std::string shipped_folder() {
  // The loader's record of the origin stays right if the host has changed its directory since.
  Dl_info info{};
  void* library = nullptr;
  char origin[PATH_MAX] = {};
  if (dladdr1(&__ehdr_start, &info, &library, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(library, RTLD_DI_ORIGIN, origin) != 0) {
    throw Error(ErrorCode::unavailable, "cannot find the folder of libtenon");
  }
  return std::string(origin) + "/tenon/plugins";
}

std::string name_from_path(const std::string& path) {
  std::string stem = fs::path(path).stem();
  for (const std::string_view prefix : {shipped_prefix, std::string_view("lib")}) {
    if (stem.starts_with(prefix)) return stem.substr(prefix.size());
  }
  return stem;
}

std::string resolve_path(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  std::array<char, PATH_MAX> resolved{};
  // What does not exist is put back after the longest start that does.
  std::string rest;
  for (fs::path start = absolute; start.has_relative_path(); start = start.parent_path()) {
    if (realpath(start.c_str(), resolved.data()) != nullptr) return resolved.data() + rest;
    if (start.has_filename()) rest.insert(0, "/" + start.filename().native());
  }
  return absolute;
}

const TenonPlugin* open_plugin(const std::string& absolute_path) {
  namespace dll = boost::dll;
  check_segments(absolute_path);
  // A library built with -ffast-math changes the thread's floating-point settings as it loads.
  const core::FloatingPointScope floating_point;
  // Never unmapped: its threads, thread-local objects and exit handlers may outlive any runtime.
  const auto mode = dll::load_mode::rtld_now | dll::load_mode::rtld_local |
                    static_cast<dll::load_mode::type>(RTLD_NODELETE);
  std::error_code error;
  const dll::shared_library library(absolute_path, mode, error);
  if (error) {
    const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
    reject(reason != nullptr ? reason : error.message());
  }
  if (!library.has("tenon_plugin")) reject("it is not a Tenon plugin: it exports no tenon_plugin");
  return library.get<decltype(tenon_plugin)>("tenon_plugin")();
}

}  // namespace tenon::loader
