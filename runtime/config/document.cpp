// Strict reading of JSON, such as a config, and errors that say where in it they are.
#include "config/document.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/escape.hpp"

namespace tenon::config {
namespace {

using nlohmann::json;

[[noreturn]] void fail_at(const std::string& pointer, const std::string& problem) {
  throw Error(ErrorCode::config, pointer.empty() ? problem : pointer + ": " + problem);
}

/// The position of the last character of some JSON that is neither space nor in a comment.
std::size_t last_significant(std::string_view text) {
  std::size_t last = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest.starts_with("//")) {
      i += std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (rest.starts_with("/*")) {
      i += std::min(rest.find("*/", 2), rest.size()) + 1;
    } else if (rest.starts_with('"')) {
      for (++i; i + 1 < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
      last = std::min(i, text.size() - 1);
    } else if (std::string_view(" \t\r\n").find(rest[0]) == std::string_view::npos) {
      last = i;
    }
  }
  return last;
}

/// "line 2, column 15", counted from 1 and in bytes, as the parser does.
std::string line_and_column(std::string_view text, std::size_t position) {
  const std::string_view before = text.substr(0, position);
  return core::text("line {}, column {}", std::ranges::count(before, '\n') + 1,
                    position - (before.rfind('\n') + 1) + 1);
}

/// Finds what building the document would hide or choke on: duplicate keys, and excess.
class Checker final : public json::json_sax_t {
 public:
  Checker(std::string_view text, std::size_t most_members)
      : text_(text), most_members_(most_members) {}

  bool null() override { return value(); }
  bool boolean(bool /*value*/) override { return value(); }
  bool number_integer(number_integer_t /*value*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return value(); }
  bool binary(binary_t& /*value*/) override { return value(); }
  bool start_object(std::size_t /*size*/) override { return open(false); }
  bool start_array(std::size_t /*size*/) override { return open(true); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool string(string_t& text) override {
    check_length(text);
    return value();
  }

  bool key(string_t& name) override {
    levels_.back().key = name;
    check_length(name);
    if (!levels_.back().keys.insert(name).second) fail_at(pointer(), "duplicate key");
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& error) override {
    if (position != 0) refuse_trailing_comma(position - 1);
    constexpr std::size_t longest = 300;
    const std::string_view message = error.what();
    // The library's text starts with its own error number, and may quote any bytes of the input.
    fail_at("", "not valid JSON in UTF-8: " +
                    core::escaped(message.substr(message.find("] ") + 2, longest)));
  }

 private:
  struct Level {
    bool is_array;
    std::size_t count = 0;
    std::string key{};
    std::set<std::string> keys{};
  };

  /// Fails if the parser stopped at the end of a list or an object because a comma precedes it.
  void refuse_trailing_comma(std::size_t stop) {
    if (levels_.empty() || stop >= text_.size()) return;
    const char bracket = levels_.back().is_array ? ']' : '}';
    const std::size_t comma = last_significant(text_.substr(0, stop));
    if (text_[stop] != bracket || text_[comma] != ',') return;
    levels_.pop_back();
    fail_at(pointer(),
            core::text("the comma at {} has nothing after it but '{}'; remove it, as JSON "
                       "allows no trailing comma",
                       line_and_column(text_, comma), bracket));
  }

  void check_length(const std::string& text) const {
    if (text.size() <= longest_text) return;
    fail_at(pointer(), core::text("longer than the limit of {} bytes", longest_text));
  }

  bool value() {
    if (!levels_.empty() && ++levels_.back().count > most_members_) {
      levels_.pop_back();
      fail_at(pointer(), core::text("more members than the limit of {}", most_members_));
    }
    return true;
  }

  bool open(bool is_array) {
    if (levels_.size() == deepest_nesting) {
      fail_at(pointer(), core::text("nested deeper than the limit of {}", deepest_nesting));
    }
    levels_.push_back({is_array});
    return true;
  }

  bool close() {
    levels_.pop_back();
    return value();
  }

  [[nodiscard]] std::string pointer() const {
    std::string result;
    for (const Level& level : levels_) {
      result = pointer_to(result, level.is_array ? std::to_string(level.count) : level.key);
    }
    return result;
  }

  std::string_view text_;
  std::size_t most_members_;
  std::vector<Level> levels_;
};

/// Builds the tree of checked text in place. json::parse would destroy it itself after a failure.
class Builder final : public json::json_sax_t {
 public:
  explicit Builder(json& root) : member_(&root) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(value); }
  bool number_unsigned(number_unsigned_t value) override { return put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return put(value); }
  bool string(string_t& value) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return put(json::value_t::object); }
  bool start_array(std::size_t /*size*/) override { return put(json::value_t::array); }
  bool end_array() override { return end_object(); }

  bool end_object() override {
    open_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    member_ = &(*open_.back())[name];
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    return false;
  }

 private:
  bool put(json value) {
    json& place =
        !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *member_;
    place = std::move(value);
    if (place.is_structured()) open_.push_back(&place);
    return true;
  }

  json* member_;
  std::vector<json*> open_;
};

/// The library's destructor allocates a list of the children, unless there are none.
void prune(json& value) noexcept {
  if (!value.is_structured()) return;
  for (json& child : value) prune(child);
  value.clear();
}

}  // namespace

void check_document(std::string_view text, std::size_t most_members) {
  // The parser would take a zero byte for the end, and drop the rest without a word.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    fail_at("", core::text("not valid JSON in UTF-8: byte {} is zero, as in UTF-16", zero + 1));
  }
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    fail_at("", "not valid JSON: it is empty");
  }
  if (text.starts_with("```")) fail_at("", "not valid JSON: remove Markdown's ``` lines around it");
  Checker checker(text, most_members);
  json::sax_parse(text, &checker, json::input_format_t::json, true, true);
}

// Delegating makes the destructor run if the rest throws.
Document::Document(std::string_view text, std::size_t most_members) : Document() {
  check_document(text, most_members);
  Builder builder(value_);
  json::sax_parse(text, &builder, json::input_format_t::json, true, true);
}

Document::~Document() { prune(value_); }

void Place::fail(const std::string& problem) const { fail_at(pointer_, problem); }

void Place::expected(const std::string& what) const {
  fail("expected " + what + ", not " + describe(value_));
}

std::vector<std::pair<std::string, Place>> Place::members(const core::Names& known) const {
  if (!value_.is_object()) expected("an object");
  std::vector<std::pair<std::string, Place>> result;
  for (const auto& [key, member] : value_.get_ref<const json::object_t&>()) {
    result.emplace_back(key, Place(member, pointer_to(pointer_, key)));
    if (!known.empty() && std::ranges::count(known, key) == 0) {
      result.back().second.fail("unknown key " + core::quote(key) + core::suggest(key, known));
    }
  }
  return result;
}

std::vector<Place> Place::elements() const {
  if (!value_.is_array()) expected("a list");
  std::vector<Place> result;
  for (const json& element : value_) {
    result.emplace_back(element, pointer_to(pointer_, std::to_string(result.size())));
  }
  return result;
}

bool Place::boolean() const {
  if (!value_.is_boolean()) expected("true or false");
  return value_.get<bool>();
}

const std::string& Place::text() const {
  if (!value_.is_string()) expected("text in quotes");
  const auto& text = value_.get_ref<const std::string&>();
  if (text.find('\0') != std::string::npos) fail("the text has a zero character");
  return text;
}

std::string pointer_to(const std::string& parent, const std::string& key) {
  // It is only for messages, so a key that is unfit to print is shown as they show names.
  constexpr std::size_t longest = 80;
  if (key.size() > longest || core::escaped(key) != key) {
    return parent + '/' + core::quote(key);
  }
  if (key.find_first_of("~/") == std::string::npos) return parent + '/' + key;
  return parent + (json::json_pointer() / key).to_string();
}

std::string describe(const json& value) {
  if (value.is_structured()) return value.is_object() ? "an object" : "a list";
  return value.is_string() ? core::quote(value.get_ref<const std::string&>()) : value.dump();
}

std::optional<std::int64_t> whole_number(const json& value) {
  if (!value.is_number()) return {};
  const auto real = value.get<double>();
  if (std::trunc(real) != real || std::abs(real) >= 0x1p63) return {};
  return value.get<std::int64_t>();
}

}  // namespace tenon::config
