// Text from files, plugins and users, made safe to print. The command compiles this file too.
#include "core/escape.hpp"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>

namespace tenon::core {

std::string escaped(std::string_view text, std::string_view newline) {
  namespace utf = boost::locale::utf;
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const char* next = text.data();
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.data() + text.size());
    auto length = static_cast<std::size_t>(next - text.data());
    if (code == utf::illegal || code == utf::incomplete) {
      length = 1;
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (code == '\n') {
      result += newline;
    } else if (code < ' ' || (code >= 0x7F && code < 0xA0)) {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace tenon::core
