// Reads `--set KEY=JSON` as the attribute of an op.
#include "setting.hpp"

#include <algorithm>
#include <charconv>
#include <locale>

#include "command.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

bool is_int64(const Json& json) {
  return json.is_number_unsigned() ? std::in_range<std::int64_t>(json.get<std::uint64_t>())
                                   : json.is_number_integer();
}

std::optional<Value> from_json(const Json& json) {
  if (json.is_null()) return Value();
  if (json.is_boolean()) return Value(json.get<bool>());
  if (json.is_string()) return Value(json.get<std::string>());
  if (is_int64(json)) return Value(json.get<std::int64_t>());
  if (json.is_number_unsigned()) return Value(json.get<std::uint64_t>());
  if (json.is_number()) return Value(json.get<double>());
  if (!json.is_array()) return {};
  if (std::ranges::all_of(json, is_int64)) return Value(json.get<std::vector<std::int64_t>>());
  if (std::ranges::all_of(json, &Json::is_number)) return Value(json.get<std::vector<double>>());
  return {};
}

std::optional<Value> from_word(const std::string& word) {
  if (word == "True" || word == "False") return Value(word == "True");
  if (word == "None") return Value();
  double real = 0;
  const char* end = word.data() + word.size();
  if (const auto [stop, error] = std::from_chars(word.data(), end, real);
      error == std::errc{} && stop == end) {
    return Value(real);
  }
  // What starts in any other way was meant as a number, a list or a string, and has a mistake.
  if (!word.empty() && std::isalpha(word[0], std::locale::classic())) return Value(word);
  return {};
}

}  // namespace

Attribute parse_setting(const std::string& setting) {
  const std::size_t equals = setting.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw UsageError("--set " + setting + ": expected KEY=JSON, such as axis=[0,1]");
  }
  const std::string text = setting.substr(equals + 1);
  const Json json = Json::parse(text, nullptr, false);
  std::optional<Value> value = json.is_discarded() ? from_word(text) : from_json(json);
  if (!value) {
    throw UsageError("--set " + setting +
                     ": expected a number, true, false, null, text or a list such as [0,1]");
  }
  return {setting.substr(0, equals), std::move(*value)};
}

}  // namespace tenon::cli
