// The command line of generate.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace generate {

extern const char* const usage;

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Sampling {
  double temperature = 0;
  std::int64_t top_k = 40;
  double top_p = 1;
};

struct Options {
  std::string model;
  std::string prompt;
  std::optional<std::string> system;
  std::optional<std::string> config;
  std::optional<std::string> logits;
  std::optional<std::uint64_t> seed;
  Sampling sampling;
  std::int64_t new_tokens = 512;
  /// The length of a benchmark's prompt.
  std::optional<std::int64_t> bench;
  bool is_raw = false;
  bool is_float32 = false;
  bool shows_ids = false;
  bool shows_help = false;
};

Options parse_options(int argc, char** argv);

}  // namespace generate
