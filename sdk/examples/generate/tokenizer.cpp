// Cuts a text into words by the model's patterns, and merges each word's bytes into tokens.
#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <queue>
#include <stdexcept>
#include <utility>

namespace generate {
namespace {

const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

std::shared_ptr<pcre2_code> compiled(const std::string& pattern) {
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code* const code = pcre2_compile(bytes_of(pattern), pattern.size(), PCRE2_UTF | PCRE2_UCP,
                                         &error, &place, nullptr);
  if (code == nullptr)
    throw std::runtime_error("the tokenizer's pattern is wrong: " + message_of(error));
  return {code, pcre2_code_free};
}

/// It also finds bytes that are not UTF-8.
std::string normalized(std::string_view text, bool composes) {
  utf8proc_uint8_t* data = nullptr;
  const auto options =
      static_cast<utf8proc_option_t>(composes ? UTF8PROC_STABLE | UTF8PROC_COMPOSE : 0);
  const utf8proc_ssize_t size = utf8proc_map(bytes_of(text), std::ssize(text), &data, options);
  const std::unique_ptr<void, void (*)(void*)> owner(data, std::free);
  if (size < 0)
    throw std::runtime_error(std::string("cannot read the text: ") + utf8proc_errmsg(size));
  return {data, data + size};
}

std::uint64_t pair_of(Token left, Token right) {
  return (static_cast<std::uint64_t>(left) << 32) | static_cast<std::uint32_t>(right);
}

/// The character that stands for each byte: itself if it is visible, and else one from 256 on.
const std::array<std::string, 256>& letters() {
  static const auto all = [] {
    std::array<std::string, 256> table;
    for (int byte = 0, next = 256; byte < 256; ++byte) {
      const bool is_visible = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
      std::array<utf8proc_uint8_t, 4> own{};
      table[byte].assign(
          own.begin(), own.begin() + utf8proc_encode_char(is_visible ? byte : next++, own.data()));
    }
    return table;
  }();
  return all;
}

}  // namespace

Tokenizer::Tokenizer(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {
  for (Token id = 0; id < std::ssize(vocabulary_.tokens); ++id)
    ids_.emplace(vocabulary_.tokens[id], id);
  for (const auto& [id, is_control] : vocabulary_.added) {
    if (id < 0 || id >= std::ssize(vocabulary_.tokens) || vocabulary_.tokens[id].empty()) {
      throw std::runtime_error("the tokenizer's added token " + std::to_string(id) +
                               " has no text");
    }
  }
  for (const std::string& merge : vocabulary_.merges) {
    const std::size_t space = std::min(merge.find(' '), merge.size());
    const auto left = ids_.find(std::string_view(merge).substr(0, space));
    const auto right = ids_.find(std::string_view(merge).substr(std::min(space + 1, merge.size())));
    const auto both = ids_.find(std::string(merge).erase(space, 1));
    if (left == ids_.end() || right == ids_.end() || both == ids_.end()) {
      throw std::runtime_error("the tokenizer's merge " + std::to_string(merges_.size() + 1) +
                               " is of unknown tokens");
    }
    merges_.emplace(pair_of(left->second, right->second), Merge{merges_.size(), both->second});
  }
  for (const std::string& pattern : vocabulary_.patterns) patterns_.push_back(compiled(pattern));
}

Tokens Tokenizer::start() const {
  return vocabulary_.start ? Tokens{*vocabulary_.start} : Tokens();
}

void Tokenizer::append(Tokens& tokens, std::string_view text, bool has_markup) const {
  const auto append_plain = [&](std::string_view plain) {
    append_words(tokens, normalized(plain, vocabulary_.composes), 0);
  };
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t longest = 0;
    Token found = 0;
    for (const auto& [id, is_control] : vocabulary_.added) {
      const std::string& own = vocabulary_.tokens[id];
      if ((is_control && !has_markup) || own.size() <= longest || !text.substr(at).starts_with(own))
        continue;
      longest = own.size();
      found = id;
    }
    if (longest != 0) {
      append_plain(text.substr(done, at - done));
      tokens.push_back(found);
      done = at + longest;
    }
    at += std::max<std::size_t>(longest, 1);
  }
  append_plain(text.substr(done));
}

// NOLINTNEXTLINE(misc-no-recursion): once for each pattern.
void Tokenizer::append_words(Tokens& tokens, std::string_view text, std::size_t level) const {
  if (text.empty()) return;
  if (level == patterns_.size()) return append_word(tokens, text);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (std::size_t at = 0; at < text.size();) {
    const int status = pcre2_match(patterns_[level].get(), bytes_of(text), text.size(), at,
                                   PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) return append_words(tokens, text.substr(at), level + 1);
    if (status < 0)
      throw std::runtime_error("cannot cut the text into words: " + message_of(status));
    const PCRE2_SIZE* const span = pcre2_get_ovector_pointer(match.get());
    append_words(tokens, text.substr(at, span[0] - at), level + 1);
    append_words(tokens, text.substr(span[0], span[1] - span[0]), level + 1);
    at = span[1];
  }
}

void Tokenizer::append_word(Tokens& tokens, std::string_view word) const {
  constexpr Token none = -1;
  std::string spelling;
  Tokens parts;
  for (const unsigned char byte : word) {
    spelling += letters()[byte];
    const auto found = ids_.find(letters()[byte]);
    if (found == ids_.end())
      throw std::runtime_error("the model has no token for the text's byte " +
                               std::to_string(byte));
    parts.push_back(found->second);
  }
  if (vocabulary_.prefers_whole_words && ids_.contains(spelling))
    return tokens.push_back(ids_.at(spelling));

  // The parts that remain are a linked list, between two ends that merge with nothing.
  parts.insert(parts.begin(), none);
  parts.push_back(none);
  std::vector<std::size_t> before(parts.size());
  std::vector<std::size_t> after(parts.size());
  using Candidate = std::pair<std::size_t, std::size_t>;  // A rank and a place.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto merge_at = [&](std::size_t i) {
    return merges_.find(pair_of(parts[i], parts[after[i]]));
  };
  const auto link = [&](std::size_t left, std::size_t right) {
    after[left] = right;
    before[right] = left;
    if (const auto merge = merge_at(left); merge != merges_.end())
      candidates.emplace(merge->second.rank, left);
  };
  for (std::size_t i = 1; i < parts.size(); ++i) link(i - 1, i);
  while (!candidates.empty()) {
    const auto [rank, i] = candidates.top();
    candidates.pop();
    const auto merge = merge_at(i);
    if (merge == merges_.end() || merge->second.rank != rank) continue;
    parts[i] = merge->second.result;
    parts[after[i]] = none;
    link(i, after[after[i]]);
    link(before[i], i);
  }
  std::ranges::remove_copy(parts, std::back_inserter(tokens), none);
}

bool Vocabulary::is_end(Token token) const { return std::ranges::count(ends, token) != 0; }

std::string Vocabulary::text_of(Token token) const {
  // A model may have more outputs than tokens.
  if (token >= std::ssize(tokens)) return "";
  std::string_view spelling = tokens[token];
  if (const auto own = std::ranges::find(added, token, &Added::id); own != added.end()) {
    return own->is_control ? "" : std::string(spelling);
  }
  std::string text;
  while (true) {
    const auto* const letter = std::ranges::find_if(
        letters(), [&](const std::string& own) { return spelling.starts_with(own); });
    if (letter == letters().end()) return text;
    text += static_cast<char>(letter - letters().begin());
    spelling.remove_prefix(letter->size());
  }
}

}  // namespace generate
