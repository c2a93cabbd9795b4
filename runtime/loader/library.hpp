// Finding plugin files, and opening one without putting the process at risk.
#pragma once

#include <tenon/c/plugin.h>

#include <string>
#include <vector>

namespace tenon::loader {

struct Folder {
  std::string path;
  bool exists = false;
  /// Why it could not be listed, if it exists.
  std::string problem;
  /// The paths of its *.so files: the shipped ones, which others may build on, then by name.
  std::vector<std::string> files;
};

Folder list_folder(const std::string& path);

/// tenon/plugins beside the loaded library.
std::string shipped_folder();

/// What a file's name suggests: "acme" for libacme.so, and "cpu" for libtenon_cpu.so.
std::string name_from_path(const std::string& path);

/// Absolute and with links resolved, as far as it exists.
std::string resolve_path(const std::string& path);

/// Opens a shared object, for the life of the process, and returns what its entry point gives.
const TenonPlugin* open_plugin(const std::string& absolute_path);

}  // namespace tenon::loader
