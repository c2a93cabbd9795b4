// The table that `tenon check` prints, and the faults that its rows collect.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon::cli {

/// The plugin broke a rule. Any other exception from a check counts as a fault too.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `body`, and makes what it throws a Fault that starts with `context`.
void within(const std::string& context, const std::function<void()>& body);

struct Row {
  /// Runs cases that share a cause if they fail, so that the first fault ends them.
  void group(const std::string& context, const std::function<void()>& body);

  std::size_t cases = 0;
  std::vector<std::string> faults;
  /// Why there may be no cases. Without a reason, having none is a fault.
  std::string skipped;
};

class Table {
 public:
  /// It has the rows of these checks, or with none named of all.
  explicit Table(std::vector<std::string> only) : only_(std::move(only)) {}

  /// Runs and prints one row, and returns whether it is free of faults.
  bool add(const char* check, const std::string& subject, const std::function<void(Row&)>& body);
  /// Prints one of the runtime's messages, from any thread, but never in the middle of a row.
  void log(const char* message);
  /// Prints the totals. It throws if there was a fault, or nothing to check.
  void finish(const std::string& plugin) const;

 private:
  void hold_messages(bool holds);

  std::vector<std::string> only_;
  std::mutex mutex_;
  /// While a row is open, those that wait for its end.
  std::optional<std::string> held_;
  std::size_t rows_ = 0;
  std::size_t cases_ = 0;
  std::size_t faults_ = 0;
};

}  // namespace tenon::cli
