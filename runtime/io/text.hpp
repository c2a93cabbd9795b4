// Names and other text of users, as they go into files and messages.
#pragma once

#include <string>
#include <string_view>

namespace tenon::io {

/// For a message: in quotes, escaped, and cut short if it is long.
std::string quote(std::string_view text);

/// As a JSON string. Text that is not UTF-8 is an error.
std::string json_string(std::string_view text);

bool is_utf8(std::string_view text);

/// Fails unless `text` is UTF-8, as the names in every format are.
void require_utf8(std::string_view text);

/// A path without its folder and extension.
std::string stem_of(std::string_view path);

/// A path's extension in lower case, with its dot, or nothing.
std::string extension_of(std::string_view path);

}  // namespace tenon::io
