// Paths in a config that start in the user's home folder.
#pragma once

#include <cstdlib>
#include <string>
#include <tenon/error.hpp>

namespace tenon::support {

/// Puts $HOME in place of the tilde of a leading `~/`. `pointer` is the path's place in the config.
inline std::string expand_home(const std::string& path, const std::string& pointer) {
  if (!path.starts_with("~/")) return path;
  const char* const home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe)
  if (home == nullptr || *home != '/') {
    throw Error(ErrorCode::config,
                pointer + ": \"" + path + "\" needs HOME to be set to an absolute path");
  }
  return home + path.substr(1);
}

}  // namespace tenon::support
