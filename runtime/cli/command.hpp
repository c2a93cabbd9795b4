// What a subcommand of `tenon` is. To add one, write its file, declare its maker at the end of this
// one, and list that in main.cpp.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tenon::cli {

class Profiling;

/// The command line is wrong in itself: the exit status is 2, where any other exception gives 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One option, such as "-o,--output", or one positional argument, such as "IN".
struct Parameter {
  const char* name;
  const char* help;
  /// Receives it: a flag, one value, or one value for each time that it is given.
  std::variant<bool*, std::optional<std::string>*, std::string*, std::vector<std::string>*> value;
  /// What the help calls an option's value.
  const char* value_name = "";
  bool required = false;
};

struct Syntax {
  const char* name;
  const char* summary;
  std::vector<Parameter> parameters;
};

/// The options that every subcommand takes.
struct CommonOptions {
  std::optional<std::string> config;
  std::vector<std::string> plugins;
  std::optional<std::string> device;
  /// Null without --profile.
  Profiling* profiling = nullptr;
};

class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  /// Its parameters point to members of this object.
  virtual Syntax syntax() = 0;
  /// Prints results to standard output, and throws to fail.
  virtual void run(const CommonOptions& options) const = 0;
};

std::unique_ptr<Command> make_info();
std::unique_ptr<Command> make_ops();
std::unique_ptr<Command> make_convert();
std::unique_ptr<Command> make_op();
std::unique_ptr<Command> make_run();
std::unique_ptr<Command> make_bench();
std::unique_ptr<Command> make_graph();
std::unique_ptr<Command> make_check();

}  // namespace tenon::cli
