// Names in messages: lists of them, and the nearest to a misspelt one.
#include "core/names.hpp"

#include <algorithm>
#include <numeric>

#include "core/escape.hpp"

namespace tenon::core {
namespace {

constexpr std::size_t most_listed = 16;

}  // namespace

std::size_t edit_distance(std::string_view a, std::string_view b) {
  const std::string first = lower_case(a.substr(0, longest_shown));
  const std::string second = lower_case(b.substr(0, longest_shown));
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= first.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= second.size(); ++j) {
      const std::size_t change = first[i - 1] == second[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && first[i - 1] == second[j - 2] && first[i - 2] == second[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string suggest(std::string_view name, const Names& candidates) {
  if (candidates.empty()) return "";
  const auto distance = [&](const std::string& other) { return edit_distance(name, other); };
  const std::string& nearest = *std::ranges::min_element(candidates, {}, distance);
  if (distance(nearest) <= (nearest.size() + 2) / 3) {
    return "; did you mean " + quote(nearest) + "?";
  }
  return candidates.size() <= most_listed ? "; expected one of: " + join(candidates) : "";
}

std::string join(const Names& names, std::string_view separator) {
  std::string result;
  for (const std::string& name : names) {
    if (&name != names.data()) result += separator;
    result += name;
  }
  return result;
}

std::string quote(std::string_view name, std::size_t longest) {
  std::size_t shown = std::min(name.size(), longest);
  // Cut between UTF-8 characters, not inside one.
  while (shown > 0 && shown < name.size() && (name[shown] & 0xC0) == 0x80) --shown;
  std::string inside;
  for (const char c : name.substr(0, shown)) {
    if (c == '"' || c == '\\') inside += '\\';
    inside += c;
  }
  return '"' + escaped(inside) + (shown < name.size() ? "...\"" : "\"");
}

bool is_identifier(std::string_view name, std::string_view extra) {
  return !name.empty() && std::ranges::all_of(lower_case(name), [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
           extra.find(c) != std::string_view::npos;
  });
}

std::string lower_case(std::string_view name) {
  std::string result(name);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

}  // namespace tenon::core
