// One turn of a chat, in the two layouts that most models have.
#include "chat.hpp"

#include <stdexcept>

namespace generate {
namespace {

/// That of a ChatML template is the first system turn that is written out whole.
std::optional<std::string> default_system_message(std::string_view text) {
  for (const std::string_view start : {"<|im_start|>system\n", "<|im_start|>system\\n"}) {
    for (std::size_t at = text.find(start); at != std::string::npos;
         at = text.find(start, at + 1)) {
      const std::string_view rest = text.substr(at + start.size());
      const std::size_t end = rest.find_first_of("<{'\"");
      if (end != std::string::npos && rest.substr(end).starts_with("<|im_end|>"))
        return std::string(rest.substr(0, end));
    }
  }
  return {};
}

}  // namespace

Tokens chat_tokens(const Tokenizer& tokenizer, const std::string& chat_template, const Turn& turn) {
  const bool is_chatml = chat_template.find("<|im_start|>") != std::string::npos;
  if (!is_chatml && chat_template.find("<|start_header_id|>") == std::string::npos) {
    throw std::runtime_error(
        "the model's chat template is neither ChatML nor Llama 3's; write the prompt out, and use "
        "--raw");
  }
  Tokens tokens = tokenizer.start();
  // A message gives no control tokens, so it cannot end its turn.
  const auto open = [&](const std::string& role, const std::string& message) {
    tokenizer.append(
        tokens, is_chatml ? "<|im_start|>" : "<|start_header_id|>" + role + "<|end_header_id|>",
        true);
    tokenizer.append(tokens, (is_chatml ? role : "\n") + '\n' + message);
  };
  const auto add = [&](const std::string& role, const std::string& message) {
    open(role, message);
    tokenizer.append(tokens, is_chatml ? "<|im_end|>\n" : "<|eot_id|>", true);
  };
  if (const auto system = turn.system ? turn.system : default_system_message(chat_template))
    add("system", *system);
  add("user", turn.user);
  open("assistant", "");
  return tokens;
}

}  // namespace generate
