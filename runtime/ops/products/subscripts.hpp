// The parser of einsum's subscripts.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::ops {

inline constexpr std::size_t most_einsum_operands = 1024;
inline constexpr std::size_t most_subscript_bytes = 64 << 10;

/// The labels of one tensor's axes. A label is an ASCII letter, or any character beyond ASCII.
struct Subscript {
  std::u32string labels;
  /// How many labels come before the "...", if there is one.
  std::optional<std::size_t> ellipsis;
};

struct Subscripts {
  std::vector<Subscript> operands;
  /// Without a "->", it is an ellipsis and then the labels that appear once, in order of code
  /// point.
  Subscript result;
};

/// Reads UTF-8 text such as "ij,...jk->...ik". An error gives the position, counted from 1.
Subscripts parse_subscripts(std::string_view text);

/// A label in quotes, for a message.
std::string quote_label(char32_t label);

}  // namespace tenon::ops
