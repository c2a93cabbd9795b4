// Strict reading of JSON, such as a config, and errors that say where in it they are.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "core/names.hpp"

namespace tenon::config {

inline constexpr std::size_t most_bytes = std::size_t{1} << 20;
inline constexpr std::size_t deepest_nesting = 16;
/// Of any key or text.
inline constexpr std::size_t longest_text = std::size_t{1} << 20;
/// Of one list or object in a config, whose plugins, devices and folders are compared in pairs.
inline constexpr std::size_t most_config_members = 256;

/// Takes a byte order mark and comments, but no duplicate key and nothing past a limit. It stops at
/// the first fault, and builds nothing.
void check_document(std::string_view text, std::size_t most_members);

/// A value, and the JSON pointer that leads to it. Its errors start with that pointer.
class Place {
 public:
  Place(const nlohmann::json& value, std::string pointer)
      : value_(value), pointer_(std::move(pointer)) {}

  [[nodiscard]] const nlohmann::json& value() const noexcept { return value_; }
  [[noreturn]] void fail(const std::string& problem) const;
  [[noreturn]] void expected(const std::string& what) const;

  /// An object's keys and values. With `known`, any other key is an error.
  [[nodiscard]] std::vector<std::pair<std::string, Place>> members(
      const core::Names& known = {}) const;
  [[nodiscard]] std::vector<Place> elements() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] const std::string& text() const;

 private:
  const nlohmann::json& value_;
  std::string pointer_;
};

/// A tree that, unlike a bare one, needs no memory to be destroyed.
class Document {
 public:
  /// Checks all of the text, and only then builds the tree.
  explicit Document(std::string_view text, std::size_t most_members = most_config_members);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document();

  [[nodiscard]] Place root() const { return {value_, ""}; }

 private:
  Document() = default;

  nlohmann::json value_;
};

/// The pointer to a key of the object at `parent`.
std::string pointer_to(const std::string& parent, const std::string& key);

/// A value as a message shows it.
std::string describe(const nlohmann::json& value);

/// The value, if it is a whole number that fits: JSON does not tell 4 from 4.0.
std::optional<std::int64_t> whole_number(const nlohmann::json& value);

}  // namespace tenon::config
