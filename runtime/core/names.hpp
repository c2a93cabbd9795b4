// Names in messages: lists of them, and the nearest to a misspelt one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

using Names = std::vector<std::string>;

/// In bytes.
inline constexpr std::size_t longest_shown = 80;

/// The insertions, deletions, substitutions and swaps between two names, ignoring letter case.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// `; did you mean "float32"?` if a candidate is near. Otherwise it lists them, if they are few.
std::string suggest(std::string_view name, const Names& candidates);

/// "a, b, c"
std::string join(const Names& names, std::string_view separator = ", ");

/// In quotes, escaped, and shortened if it is long.
std::string quote(std::string_view name, std::size_t longest = longest_shown);

/// Whether it is made of ASCII letters, digits, underscores and `extra`, and is not empty.
bool is_identifier(std::string_view name, std::string_view extra = "");

/// In ASCII lower case, whatever the locale.
std::string lower_case(std::string_view name);

}  // namespace tenon::core
