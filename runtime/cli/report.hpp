// What the subcommands that print the runtime's JSON share.
#pragma once

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "core/escape.hpp"

namespace tenon::cli {

/// Keeps the runtime's order of keys.
using Json = nlohmann::ordered_json;

inline void print_json(const Json& value) {
  std::cout << core::escaped(value.dump(2, ' ', false, Json::error_handler_t::replace), "\n")
            << '\n';
}

/// A member that holds text, fit to print, or nothing if it is null.
inline std::string text_of(const Json& object, const char* key) {
  const Json& member = object.at(key);
  return member.is_null() ? "" : core::escaped(member.get<std::string>());
}

/// A list of names with commas between them.
inline std::string joined(const Json& names) {
  std::string text;
  for (const Json& name : names) text += (text.empty() ? "" : ", ") + name.get<std::string>();
  return core::escaped(text);
}

}  // namespace tenon::cli
