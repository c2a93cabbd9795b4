// The table that `tenon check` prints, and the faults that its rows collect.
#include "table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "core/escape.hpp"

namespace tenon::cli {
namespace {

constexpr std::size_t most_faults_shown = 5;

std::string counted(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void within(const std::string& context, const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    throw Fault(context + ": " + error.what());
  }
}

void Row::group(const std::string& context, const std::function<void()>& body) {
  try {
    within(context, body);
  } catch (const Fault& fault) {
    faults.emplace_back(fault.what());
  }
}

bool Table::add(const char* check, const std::string& subject,
                const std::function<void(Row&)>& body) {
  if (!only_.empty() && std::ranges::count(only_, check) == 0) return true;
  if (rows_++ == 0) fmt::print("{:<12}{:<32} {:>6}  {}\n", "check", "subject", "cases", "result");
  // If the plugin crashes, the last line shows where.
  fmt::print("{:<12}{:<32} ", check, core::escaped(subject));
  std::ignore = std::fflush(stdout);

  hold_messages(true);
  Row row;
  row.group(subject, [&] {
    body(row);
    if (row.cases == 0 && row.faults.empty() && row.skipped.empty()) {
      throw Fault("none of its samples could be run");
    }
  });
  cases_ += row.cases;
  faults_ += row.faults.size();

  const std::string passed = row.cases == 0 ? "skipped: " + core::escaped(row.skipped) : "ok";
  fmt::print("{:>6}  {}\n", row.cases, row.faults.empty() ? passed : "FAILED");
  for (std::size_t i = 0; i < std::min(row.faults.size(), most_faults_shown); ++i) {
    fmt::print("  {}\n", core::escaped(row.faults[i], core::indented_newline));
  }
  if (row.faults.size() > most_faults_shown) {
    fmt::print("  and {} more\n", row.faults.size() - most_faults_shown);
  }
  hold_messages(false);
  return row.faults.empty();
}

void Table::log(const char* message) {
  const std::string line = "tenon: " + core::escaped(message, core::indented_newline) + '\n';
  const std::scoped_lock lock(mutex_);
  if (held_) {
    *held_ += line;
  } else {
    fmt::print(stderr, "{}", line);
  }
}

void Table::hold_messages(bool holds) {
  const std::scoped_lock lock(mutex_);
  std::ignore = std::fflush(stdout);
  fmt::print(stderr, "{}", held_.value_or(""));
  held_ = holds ? std::optional<std::string>("") : std::nullopt;
}

void Table::finish(const std::string& plugin) const {
  if (faults_ == 0 && cases_ != 0) {
    fmt::print("\n{} passed {}.\n", core::escaped(plugin), counted(cases_, "case"));
    return;
  }
  std::ignore = std::fflush(stdout);
  if (faults_ != 0) throw Fault(plugin + " has " + counted(faults_, "fault"));
  throw Fault(plugin +
              " has nothing that can be checked here; if its kernels are for the ops or devices of "
              "another plugin, load that one with --plugin; a device must also be in the config's "
              "/devices");
}

}  // namespace tenon::cli
