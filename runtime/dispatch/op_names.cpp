// Op names as small integers, shared by every runtime of the process.
#include "dispatch/op_names.hpp"

#include <deque>
#include <unordered_map>

#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/names.hpp"

namespace tenon::dispatch {
namespace {

constexpr std::size_t longest_name = 128;
/// A name is never forgotten, so a host that passes on a stranger's must not add them for ever.
constexpr std::size_t most_guesses = 4096;

struct Interned {
  core::ForkSafeMutex mutex;
  std::deque<std::string> names{""};  // Id 0 is no op, as in a zeroed TenonArguments.
  std::unordered_map<std::string_view, TenonOpId> ids;
  /// How many names a caller asked for before any plugin had registered them.
  std::size_t guesses = 0;
};

/// Made at load, so that no fork finds it half made, and never destroyed, so that a host's globals
/// can still call ops at exit.
Interned* const interned = new Interned;

TenonOpId find_or_add(std::string_view name, bool is_guess) {
  const std::scoped_lock lock(interned->mutex);
  if (const auto found = interned->ids.find(name); found != interned->ids.end()) {
    return found->second;
  }
  if (name.size() > longest_name || !core::is_identifier(name, ".-")) {
    core::fail(ErrorCode::invalid_argument,
               "{} is not an op's name: expected 1 to {} letters, digits, underscores, hyphens and "
               "dots",
               core::quote(name), longest_name);
  }
  if (is_guess && ++interned->guesses > most_guesses) {
    core::fail(ErrorCode::not_found, "there is no op \"{}\"; load the plugin that has it", name);
  }
  const auto id = static_cast<TenonOpId>(interned->names.size());
  interned->ids.emplace(interned->names.emplace_back(name), id);
  return id;
}

}  // namespace

TenonOpId intern(std::string_view name) { return find_or_add(name, false); }

std::string name_of(TenonOpId id) {
  const std::scoped_lock lock(interned->mutex);
  return id < interned->names.size() ? interned->names[id] : "";
}

}  // namespace tenon::dispatch

TenonError* tenon_op_id(const char* name, TenonOpId* result) {
  using namespace tenon;
  return guard([&] {
    core::required(result, "result") =
        dispatch::find_or_add(core::required_text(name, "name"), true);
  });
}
