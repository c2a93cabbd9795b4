// --profile: profiles the runtime that a subcommand starts.
#include "profiling.hpp"

#include <filesystem>
#include <iostream>

#include "core/escape.hpp"

namespace tenon::cli {

Profiling::Profiling(std::string trace_path, const CommonOptions& options)
    : trace_path_(std::move(trace_path)) {
  // Where the path is forgotten, the option takes the input that follows it.
  if (!trace_path_.ends_with(".json")) {
    throw UsageError("--profile takes a .json file to save the trace in, not \"" + trace_path_ +
                     "\"");
  }
  if (std::error_code missing;
      options.config && std::filesystem::equivalent(trace_path_, *options.config, missing)) {
    throw UsageError("--profile would overwrite the config " + trace_path_);
  }
}

void Profiling::report() const {
  if (!profile_) return;
  profile_->stop();
  std::cerr << core::escaped(profile_->table(), "\n") << '\n';
  profile_->save_trace(trace_path_);
}

}  // namespace tenon::cli
