// Json: a value of a report, built as its text.
#include "core/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tenon::core {

Json::Json(double number) : text_(nlohmann::json(number).dump()) {}

Json::Json(std::string_view text) {
  // Nearly all text is names, for which setting up the library's writer would be most of the work.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    text_.append(1, '"').append(text).append(1, '"');
  } else {
    text_ = nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result;
  result.text_ = "{}";
  for (const auto& [key, value] : members) result.add(key, value);
  return result;
}

void Json::append(std::string_view label, const Json& value) {
  const char bracket = text_.back();
  text_.pop_back();
  if (text_.back() == '\n') text_.back() = ',';
  text_.append("\n  ").append(label);
  std::string_view rest = value.text_;
  while (const std::size_t line = rest.find('\n') + 1) {
    text_.append(rest.substr(0, line)).append("  ");
    rest.remove_prefix(line);
  }
  text_.append(rest).append(1, '\n').append(1, bracket);
}

}  // namespace tenon::core
