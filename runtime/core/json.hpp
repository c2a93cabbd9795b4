// Json: a value of a report, built as its text.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::core {

/// A tree of nlohmann/json allocates while it is destroyed, and so ends the process if there is no
/// memory. Text does not.
class Json {
 public:
  Json() : text_("null") {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto number) : text_(std::to_string(number)) {}
  Json(double number);
  /// Bytes that are not UTF-8, as in the name of a file or a thread, are replaced.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  /// With an element for each of `range`.
  template <class Range = std::initializer_list<Json>, class Convert = std::identity>
  static Json list(const Range& range = {}, const Convert& convert = {}) {
    Json result;
    result.text_ = "[]";
    for (const auto& element : range) result.add(convert(element));
    return result;
  }

  /// To an object.
  void add(std::string_view key, const Json& value) { append(Json(key).text_ + ": ", value); }
  /// To a list.
  void add(const Json& value) { append("", value); }

  /// With each member and element on a line of its own.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  void append(std::string_view label, const Json& value);

  std::string text_;
};

}  // namespace tenon::core
