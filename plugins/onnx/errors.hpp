// The plugin's errors.
#pragma once

#include <string>
#include <string_view>
#include <tenon/error.hpp>

namespace tenon::onnx {

/// A name from a file, for a message: in quotes, in printable ASCII, and cut short if it is long.
inline std::string quoted(std::string_view name) {
  constexpr std::size_t longest = 80;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "\"";
  for (const char c : name.substr(0, longest)) {
    const auto code = static_cast<unsigned char>(c);
    if (code >= ' ' && code <= '~' && c != '"' && c != '\\') {
      text += c;
    } else {
      text += {'\\', 'x', digits[code / 16], digits[code % 16]};
    }
  }
  return text + (name.size() > longest ? "...\"" : "\"");
}

/// For a model that breaks the rules of the format, or one of an operator.
[[noreturn, gnu::cold]] inline void fail(const std::string& cause,
                                         ErrorCode code = ErrorCode::format) {
  throw Error(code, cause);
}

[[noreturn, gnu::cold]] inline void fail_damaged(const std::string& cause) {
  fail("the ONNX file is damaged: " + cause);
}

/// Runs `body`, and names the thing in any error.
template <class Body>
auto about(const char* kind, std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(kind + (' ' + quoted(name)) + ": " + error.what(), error.code());
  }
}

}  // namespace tenon::onnx
