// Names and other text of users, as they go into files and messages.
#include "io/text.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/names.hpp"
#include "io/errors.hpp"

namespace tenon::io {

using nlohmann::json;

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  return core::quote(text, longest);
}

std::string json_string(std::string_view text) {
  try {
    return json(text).dump();
  } catch (const json::type_error&) {
    fail(ErrorCode::invalid_argument, "the text {} is not UTF-8", quote(text));
  }
}

bool is_utf8(std::string_view text) {
  try {
    std::ignore = json(text).dump();
    return true;
  } catch (const json::type_error&) {
    return false;
  }
}

void require_utf8(std::string_view text) { json_string(text); }

std::string stem_of(std::string_view path) { return std::filesystem::path(path).stem(); }

std::string extension_of(std::string_view path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) letter = std::tolower(letter, std::locale::classic());
  return extension;
}

}  // namespace tenon::io
