// The objects of a graph's description, read strictly, and errors that say where in it they arose.
#pragma once

#include <algorithm>
#include <tenon/error.hpp>

#include "config/document.hpp"

namespace tenon::graph::file {

/// Runs `body`, and says where in the description any Error from it arose.
template <class Body>
decltype(auto) at(const config::Place& place, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    // Only these can be the fault of the process and not of the file.
    if (error.code() == ErrorCode::out_of_memory || error.code() == ErrorCode::io ||
        error.code() == ErrorCode::device) {
      throw;
    }
    place.fail(error.what());
  }
}

/// An object in which any key but the known ones is an error.
class Object {
 public:
  Object(const config::Place& place, const core::Names& known)
      : place_(place), members_(place.members(known)) {}

  [[nodiscard]] const config::Place* find(std::string_view key) const {
    const auto member = std::ranges::find(members_, key, &Member::first);
    return member != members_.end() ? &member->second : nullptr;
  }
  const config::Place& operator[](std::string_view key) const {
    const config::Place* member = find(key);
    if (member == nullptr) place_.fail("the key " + core::quote(key) + " is missing");
    return *member;
  }

 private:
  using Member = std::pair<std::string, config::Place>;

  const config::Place& place_;
  std::vector<Member> members_;
};

}  // namespace tenon::graph::file
