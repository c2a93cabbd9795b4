// From the text of a command line to a runtime, a device and other values.
#pragma once

#include <optional>
#include <tenon/runtime.hpp>

#include "command.hpp"

namespace tenon::cli {

/// Runs `parse` on an argument, and makes any Error from it a UsageError.
template <class Parse>
auto parse_argument(const Parse& parse, const std::string& argument) {
  try {
    return parse(argument);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

/// Whether a file is one of some others, under any name.
bool is_one_of(const std::string& path, const std::vector<std::string>& others);

struct Started {
  Runtime runtime;
  std::optional<Device> device;  ///< From --device. It is usable.
};

/// Starts the runtime that --config and --plugin describe.
Started start(const CommonOptions& options, RuntimeOptions runtime_options = {});

}  // namespace tenon::cli
