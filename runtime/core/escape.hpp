// Text from files, plugins and users, made safe to print.
#pragma once

#include <string>
#include <string_view>

namespace tenon::core {

/// Spells out what a terminal would obey or garble: control characters, ASCII's and C1, as JSON
/// does, and bytes that are not UTF-8 as `\xff`. A line feed becomes `newline`.
std::string escaped(std::string_view text, std::string_view newline = "\\n");

/// The `newline` for a message, whose further lines are indented and so cannot pass for another.
inline constexpr std::string_view indented_newline = "\n  ";

}  // namespace tenon::core
