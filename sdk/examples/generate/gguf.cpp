// Reads a model's description from the metadata of a GGUF file.
#include <algorithm>
#include <stdexcept>
#include <tenon/tenon.hpp>

#include "checkpoint.hpp"

namespace generate {
namespace {

template <class T>
T required(const tenon::FileReader& file, const std::string& key) {
  if (std::optional<T> value = file.value<T>(key)) return std::move(*value);
  throw std::runtime_error("the file's metadata lacks " + key);
}

/// The file gives only the name of its way to cut a text into words.
void choose_patterns(const std::string& name, Vocabulary& vocabulary) {
  const auto recent = [](const std::string& digits) {
    return R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)" + digits +
           R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  };
  if (name == "smollm") {
    vocabulary.patterns = {R"(\p{N})", gpt2_pattern};
  } else if (name == "gpt-2") {
    vocabulary.patterns = {gpt2_pattern};
  } else if (name == "llama-bpe" || name == "llama3") {
    vocabulary.patterns = {recent(R"(\p{N}{1,3})")};
    vocabulary.prefers_whole_words = true;
  } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
    vocabulary.patterns = {recent(R"(\p{N})")};
    vocabulary.composes = true;
  } else {
    throw std::runtime_error("the tokenizer's pattern \"" + name +
                             "\" is unknown; use the model's Hugging Face folder");
  }
}

Vocabulary read_vocabulary(const tenon::FileReader& file) {
  const std::string prefix = "tokenizer.ggml.";
  if (required<std::string>(file, prefix + "model") != "gpt2")
    throw std::runtime_error(not_byte_level);
  Vocabulary vocabulary;
  choose_patterns(required<std::string>(file, prefix + "pre"), vocabulary);
  vocabulary.tokens = required<std::vector<std::string>>(file, prefix + "tokens");
  vocabulary.merges = required<std::vector<std::string>>(file, prefix + "merges");
  if (vocabulary.tokens.empty()) throw std::runtime_error("the tokenizer has no tokens");
  constexpr std::int64_t control = 3;
  constexpr std::int64_t user_defined = 4;
  const auto types = required<std::vector<std::int64_t>>(file, prefix + "token_type");
  for (Token id = 0; id < std::ssize(types); ++id) {
    if (types[id] == control || types[id] == user_defined)
      vocabulary.added.push_back({id, types[id] == control});
  }
  if (file.value<bool>(prefix + "add_bos_token").value_or(vocabulary.prefers_whole_words)) {
    vocabulary.start = required<Token>(file, prefix + "bos_token_id");
  }
  for (const char* key : {"eos_token_id", "eot_token_id"}) {
    if (const auto id = file.value<Token>(prefix + key)) vocabulary.ends.push_back(*id);
  }
  return vocabulary;
}

Architecture read_architecture(const tenon::Runtime& runtime, const tenon::FileReader& file) {
  const auto family = required<std::string>(file, "general.architecture");
  check_family(family);
  const auto number = [&](const char* key) { return file.value<std::int64_t>(family + key); };
  if (file.value<std::string>(family + ".rope.scaling.type").value_or("none") != "none") {
    throw std::runtime_error(
        "the model scales its rotary embeddings in a way that is not implemented");
  }
  Architecture own;
  own.layers = required<std::int64_t>(file, family + ".block_count");
  own.heads = required<std::int64_t>(file, family + ".attention.head_count");
  own.key_heads = number(".attention.head_count_kv").value_or(own.heads);
  own.features = number(".attention.key_length")
                     .value_or(required<std::int64_t>(file, family + ".embedding_length") /
                               std::max<std::int64_t>(own.heads, 1));
  if (number(".rope.dimension_count").value_or(own.features) != own.features) {
    throw std::runtime_error(
        "the model rotates only some of its features, which is not implemented");
  }
  own.context = required<std::int64_t>(file, family + ".context_length");
  own.epsilon = required<double>(file, family + ".attention.layer_norm_rms_epsilon");
  own.rotary_base = file.value<double>(family + ".rope.freq_base").value_or(10'000);
  own.check();
  // Llama's files have the rows of the queries and keys permuted to suit.
  own.rotates_neighbours = family == "llama";
  const std::string divisors = "rope_freqs.weight";
  if (std::ranges::count(file.entries(), divisors, &tenon::FileEntry::name) != 0) {
    own.rotary_divisors =
        file.read(runtime, divisors, {.device = tenon::Cpu{}}).to_vector<double>();
  }
  return own;
}

}  // namespace

Checkpoint open_gguf(const tenon::Runtime& runtime, const std::string& path) {
  Checkpoint own{tenon::FileReader(path)};
  if (own.weights.format() != tenon::FileFormat::gguf) {
    throw std::runtime_error(path +
                             " is not a GGUF file; for a Hugging Face model, name its folder");
  }
  own.names = {"token_embd",  "output_norm", "output",   "blk.",        "attn_norm",
               "attn_q",      "attn_k",      "attn_v",   "attn_q_norm", "attn_k_norm",
               "attn_output", "ffn_norm",    "ffn_gate", "ffn_up",      "ffn_down"};
  own.architecture = read_architecture(runtime, own.weights);
  own.vocabulary = read_vocabulary(own.weights);
  own.chat_template = own.weights.value<std::string>("tokenizer.chat_template").value_or("");
  return own;
}

}  // namespace generate
