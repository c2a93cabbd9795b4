// Byte-level BPE, the tokenizer of GPT-2 and of most models since.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

struct pcre2_real_code_8;  // NOLINT(*-identifier-naming): PCRE2's.

namespace generate {

using Token = std::int64_t;
using Tokens = std::vector<Token>;

inline constexpr const char* gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr const char* not_byte_level =
    "the model's tokenizer is not plain byte-level BPE; SentencePiece, for one, is not implemented";

struct Vocabulary {
  /// A token that stands for its own text, and is never merged.
  struct Added {
    Token id;
    /// It marks up a text, as the end of a turn does.
    bool is_control;
  };

  [[nodiscard]] bool is_end(Token token) const;
  /// Its bytes, which may be part of a character. A control token has none.
  [[nodiscard]] std::string text_of(Token token) const;

  /// By id. All but the added ones have a visible character for each byte.
  std::vector<std::string> tokens;
  /// Two tokens with a space between them. The earlier a pair, the sooner it is merged.
  std::vector<std::string> merges;
  std::vector<Added> added;
  /// Each cuts the text further, into its matches and what lies between them.
  std::vector<std::string> patterns;
  /// Texts are brought to Unicode's form NFC.
  bool composes = false;
  /// A word that is a token needs no merges.
  bool prefers_whole_words = false;
  std::optional<Token> start;
  Tokens ends;
};

/// Its tables take several megabytes, and are needed only until the prompt is read.
class Tokenizer {
 public:
  /// The vocabulary must outlive it.
  explicit Tokenizer(const Vocabulary& vocabulary);

  /// What every text begins with.
  [[nodiscard]] Tokens start() const;
  /// Text that is not UTF-8 is an error. Unless it `has_markup`, it never gives a control token.
  void append(Tokens& tokens, std::string_view text, bool has_markup = false) const;

 private:
  struct Merge {
    std::size_t rank;
    Token result;
  };

  void append_words(Tokens& tokens, std::string_view text, std::size_t level) const;
  void append_word(Tokens& tokens, std::string_view word) const;

  const Vocabulary& vocabulary_;
  std::unordered_map<std::string_view, Token> ids_;
  /// By the two ids in one number.
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::vector<std::shared_ptr<pcre2_real_code_8>> patterns_;
};

}  // namespace generate
