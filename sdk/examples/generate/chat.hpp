// One turn of a chat, in the two layouts that most models have.
#pragma once

#include "tokenizer.hpp"

namespace generate {

struct Turn {
  /// By default the one that the template has, if any.
  std::optional<std::string> system;
  std::string user;
};

/// The tokens up to where the model's answer starts. The Jinja template is recognised, and not run.
Tokens chat_tokens(const Tokenizer& tokenizer, const std::string& chat_template, const Turn& turn);

}  // namespace generate
