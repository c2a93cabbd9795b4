// An outside library, opened at run time so that a machine without it still loads Tenon.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/plugin/registry.hpp>
#include <utility>
#include <vector>

#include "support/home.hpp"

namespace tenon::support {

/// Without memory, libstdc++ 12 crashes as it appends to a path that ends with a slash. So plugins
/// use neither canonical nor replace_filename, which do that.
inline std::filesystem::path resolve_links(const char* path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path, resolved.data()) != nullptr ? resolved.data() : path;
}

inline bool is_loaded(const std::string& name) {
  void* const handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

/// Names that a library defines, and that another with the same interface would too.
using Symbols = std::initializer_list<const char*>;

/// Once in use it is never closed: its threads and exit handlers outlive any runtime.
class Library {
 public:
  /// Opens the first of `names` that is there, or throws ErrorCode::unavailable with `advice`.
  ///
  /// A library's calls of its own functions go to the host's, where it has any by those names. So
  /// if the host has one of `own`, the library is made to look in itself first. It is not
  /// otherwise, because it then also passes over a `malloc` that the host has replaced.
  Library(const std::vector<std::string>& names, const std::string& advice, Symbols own = {}) {
    const bool has_rival = std::ranges::any_of(
        own, [](const char* symbol) { return dlsym(RTLD_DEFAULT, symbol) != nullptr; });
    for (const std::string& name : names) {
      // The sanitizers refuse RTLD_DEEPBIND in dlopen.
      handle_ = has_rival ? dlmopen(LM_ID_BASE, name.c_str(), RTLD_NOW | RTLD_DEEPBIND)
                          : dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      const std::string reason = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
      const bool is_missing = reason.starts_with(name + ": cannot open shared object file");
      if (!is_missing) throw Error(ErrorCode::unavailable, "cannot load " + reason);
    }
    throw Error(ErrorCode::unavailable, names.front() + " was not found; " + advice);
  }

  /// Null if the library has no such function.
  template <class Function>
  [[nodiscard]] Function* find_optional(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    if (auto* function = find_optional<Function>(name)) return function;
    throw Error(ErrorCode::unavailable, path().native() + " has no function " + name +
                                            "; it is another library, or too old");
  }

  [[nodiscard]] std::filesystem::path path() const {
    link_map* map = nullptr;
    dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
    return resolve_links(map->l_name);
  }

  [[nodiscard]] std::filesystem::path path_beside(const std::string& name) const {
    return path().parent_path() / name;
  }

  /// Opens a library that comes with this one, from the same folder if it is there.
  [[nodiscard]] Library companion(const std::string& name) const {
    return {{path_beside(name), name}, "it belongs with " + path().native()};
  }

  /// For one of which nothing has been called yet. No copy of this may be used afterwards.
  void close() { dlclose(std::exchange(handle_, nullptr)); }

  /// Tells apart builds that report the same version.
  [[nodiscard]] std::string fingerprint() const {
    const std::filesystem::path file = path();
    return file.filename().native() + " of " + std::to_string(file_size(file)) + " bytes";
  }

 private:
  void* handle_ = nullptr;
};

/// A config key that may name a library to open instead of the usual ones.
class LibraryOption {
 public:
  LibraryOption(const Registry& registry, const char* plugin, const char* key)
      : pointer_(std::string("/plugins/") + plugin + "/" + key),
        name_(registry.option<std::string>(key)) {
    if (name_) name_ = expand_home(*name_, pointer_);
    // Any other path would depend on the working directory.
    if (name_ && !name_->starts_with('/') &&
        (name_->empty() || name_->find('/') != std::string::npos)) {
      throw Error(ErrorCode::config, pointer_ + ": expected an absolute path or a file's name, " +
                                         "not \"" + *name_ + "\"");
    }
  }

  [[nodiscard]] bool is_set() const noexcept { return name_.has_value(); }
  [[nodiscard]] const std::string& pointer() const noexcept { return pointer_; }
  [[nodiscard]] std::string name_or(const char* usual) const { return name_.value_or(usual); }

  [[nodiscard]] Library open(const std::vector<std::string>& usual, const std::string& advice,
                             Symbols own = {}) const {
    return name_ ? Library({*name_}, "correct " + pointer_ + " in the config", own)
                 : Library(usual, advice, own);
  }

 private:
  std::string pointer_;
  std::optional<std::string> name_;
};

/// Whether `exit` may have run the destructors of the libraries that were open at the first call of
/// this. A host's global tensors can outlive those, and must then leave the library alone.
/// Libraries that are opened at different times each need a `Tag` of their own.
template <class Tag = void>
bool is_exiting() noexcept {
  static std::atomic<bool> exiting = false;
  [[maybe_unused]] static const int registered = std::atexit([] { exiting = true; });
  return exiting.load(std::memory_order_relaxed);
}

}  // namespace tenon::support

/// Declares a member that points to the function `name` in the member `library`. The name is
/// expanded first, so a header's `#define cuMemAlloc cuMemAlloc_v2` picks the symbol as it would
/// for the linker.
#define TENON_IMPORT(name) TENON_IMPORT_AS(decltype(::name), name)
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TENON_IMPORT_AS(Type, name) Type* name = library.find<Type>(#name)
