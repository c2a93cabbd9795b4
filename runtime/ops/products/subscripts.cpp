// The parser of einsum's subscripts.
#include "ops/products/subscripts.hpp"

#include <array>
#include <bit>
#include <map>

#include "core/error.hpp"

namespace tenon::ops {
namespace {

/// The first code point that takes each number of bytes beyond one in UTF-8, and then the end.
constexpr std::array<char32_t, 4> utf8_starts{0x80, 0x800, 0x10000, 0x110000};

bool is_label(char32_t c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c >= 0x80; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Subscripts parse() {
    parsed_.operands.emplace_back();
    while (!rest_.empty()) {
      position_ = next_position_;
      if (take("...")) {
        add_ellipsis();
      } else if (take("->")) {
        if (std::exchange(in_result_, true)) fail("there is a second \"->\"");
      } else if (take(",")) {
        add_operand();
      } else if (!take(" ")) {
        add_label(take_character());
      }
    }
    if (!in_result_) imply_result();
    return std::move(parsed_);
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    core::fail(ErrorCode::invalid_argument, "at character {} of the subscripts: {}", position_,
               problem);
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    next_position_ += token.size();
    return true;
  }

  char32_t take_character() {
    const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(rest_[i]); };
    const auto ones = static_cast<std::size_t>(std::countl_one(byte(0)));
    char32_t c = byte(0) & (0x7FU >> ones);
    if (ones > 0) {
      bool valid = ones >= 2 && ones <= 4 && ones <= rest_.size();
      for (std::size_t i = 1; valid && i < ones; ++i) {
        valid = byte(i) >> 6 == 2;
        c = (c << 6) | (byte(i) & 0x3FU);
      }
      const bool is_surrogate = c >= 0xD800 && c <= 0xDFFF;
      if (!valid || c < utf8_starts[ones - 2] || c >= utf8_starts.back() || is_surrogate) {
        fail("the text is not valid UTF-8");
      }
    }
    rest_.remove_prefix(std::max<std::size_t>(ones, 1));
    ++next_position_;
    return c;
  }

  Subscript& current() { return in_result_ ? parsed_.result : parsed_.operands.back(); }

  void add_operand() {
    if (in_result_) fail("there is one result, so no comma may follow \"->\"");
    if (parsed_.operands.size() == most_einsum_operands) {
      fail(core::text("there may be at most {} operands", most_einsum_operands));
    }
    parsed_.operands.emplace_back();
  }

  void add_ellipsis() {
    if (current().ellipsis) fail("one tensor has a second \"...\"");
    current().ellipsis = current().labels.size();
  }

  void add_label(char32_t label) {
    if (!is_label(label)) {
      fail(core::text(R"(expected a letter, ",", "..." or "->", not {})", quote_label(label)));
    }
    std::u32string& labels = current().labels;
    if (labels.size() == max_rank) fail(core::text("a tensor has at most {} axes", max_rank));
    if (!in_result_) {
      ++uses_[label];
    } else if (!uses_.contains(label)) {
      fail(core::text("the result has {}, which no operand has", quote_label(label)));
    } else if (labels.find(label) != std::u32string::npos) {
      fail(core::text("the result has {} twice", quote_label(label)));
    }
    labels += label;
  }

  void imply_result() {
    parsed_.result.ellipsis = 0;
    for (const auto& [label, uses] : uses_) {
      if (uses == 1) parsed_.result.labels += label;
    }
    if (parsed_.result.labels.size() > max_rank) {
      fail(core::text("the result would have {} axes, and a tensor has at most {}",
                      parsed_.result.labels.size(), max_rank));
    }
  }

  std::string_view rest_;
  std::size_t position_ = 1;  // Of the token being read.
  std::size_t next_position_ = 1;
  bool in_result_ = false;
  std::map<char32_t, std::size_t> uses_;
  Subscripts parsed_;
};

}  // namespace

Subscripts parse_subscripts(std::string_view text) {
  if (text.size() > most_subscript_bytes) {
    core::fail(ErrorCode::invalid_argument, "the subscripts have {} bytes, and the limit is {}",
               text.size(), most_subscript_bytes);
  }
  return Parser(text).parse();
}

std::string quote_label(char32_t label) {
  return label > ' ' && label <= '~' ? core::text("\"{}\"", static_cast<char>(label))
                                     : core::text("U+{:04X}", std::uint32_t{label});
}

}  // namespace tenon::ops
