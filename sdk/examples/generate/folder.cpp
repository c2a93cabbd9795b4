// Reads a model's description from the JSON files of a Hugging Face folder.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>
#include <sstream>
#include <stdexcept>

#include "checkpoint.hpp"

namespace generate {
namespace {

using Json = nlohmann::json;

/// Calls `use` with a file's JSON, and names the file in any error.
void read_json(const std::string& path, bool is_needed,
               const std::function<void(const Json&)>& use) {
  std::ifstream file(path);
  if (!file && is_needed) throw std::runtime_error("cannot read " + path);
  try {
    if (file) use(Json::parse(file));
  } catch (const std::exception& error) {
    throw std::runtime_error(path + ": " + error.what());
  }
}

/// A member that is missing counts as null.
const Json& member(const Json& object, const char* key) {
  static const Json none;
  return object.contains(key) ? object.at(key) : none;
}

template <class T>
T value_or(const Json& object, const char* key, const T& otherwise) {
  return member(object, key).is_null() ? otherwise : object.at(key).get<T>();
}

/// Llama 3 slows the frequencies whose waves are longer than the context that it first had.
std::vector<double> llama3_divisors(const Json& scaling, const Architecture& own) {
  const double factor = scaling.at("factor");
  const double low = scaling.at("low_freq_factor");
  const double high = scaling.at("high_freq_factor");
  const double context = scaling.at("original_max_position_embeddings");
  std::vector<double> divisors(static_cast<std::size_t>(own.features / 2));
  for (double pair = 0; double& divisor : divisors) {
    const double waves =
        context * std::pow(own.rotary_base, -2 * pair++ / static_cast<double>(own.features)) /
        (2 * std::numbers::pi);
    divisor = 1 / std::lerp(1 / factor, 1.0, std::clamp((waves - low) / (high - low), 0.0, 1.0));
  }
  return divisors;
}

Architecture architecture_of(const Json& config) {
  check_family(config.at("model_type"));
  if (value_or(config, "use_sliding_window", false) ||
      value_or<std::string>(config, "hidden_act", "silu") != "silu") {
    throw std::runtime_error(
        "sliding windows, and other activations than silu, are not implemented");
  }
  Architecture own;
  own.layers = config.at("num_hidden_layers");
  own.heads = config.at("num_attention_heads");
  own.key_heads = value_or(config, "num_key_value_heads", own.heads);
  own.features =
      value_or(config, "head_dim",
               config.at("hidden_size").get<std::int64_t>() / std::max<std::int64_t>(own.heads, 1));
  own.context = config.at("max_position_embeddings");
  own.epsilon = config.at("rms_norm_eps");
  const Json& rotary =
      member(config, config.contains("rope_parameters") ? "rope_parameters" : "rope_scaling");
  own.rotary_base = value_or(rotary, "rope_theta", value_or(config, "rope_theta", 10'000.0));
  own.may_tie = value_or(config, "tie_word_embeddings", true);
  own.check();
  const auto scaling =
      value_or(rotary, "rope_type", value_or<std::string>(rotary, "type", "default"));
  if (scaling == "llama3") {
    own.rotary_divisors = llama3_divisors(rotary, own);
  } else if (scaling != "default") {
    throw std::runtime_error("the rotary scaling \"" + scaling + "\" is not implemented");
  }
  return own;
}

/// The steps of a part of the tokenizer, which has none, one or a sequence.
Json steps_of(const Json& part, const char* list) {
  if (part.is_null()) return Json::array();
  return part.at("type") == "Sequence" ? part.at(list) : Json::array({part});
}

std::vector<std::string> patterns_of(const Json& pre_tokenizer) {
  std::vector<std::string> patterns;
  bool is_byte_level = false;
  for (const Json& step : steps_of(pre_tokenizer, "pretokenizers")) {
    const Json& type = step.at("type");
    if (type == "ByteLevel" && !value_or(step, "add_prefix_space", false)) {
      is_byte_level = true;
      if (value_or(step, "use_regex", true)) patterns.emplace_back(gpt2_pattern);
    } else if (type == "Digits") {
      patterns.emplace_back(step.at("individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Split" && step.at("behavior") == "Isolated") {
      patterns.push_back(step.at("pattern").at("Regex"));
    } else {
      throw std::runtime_error(not_byte_level);
    }
  }
  if (!is_byte_level) throw std::runtime_error(not_byte_level);
  return patterns;
}

void read_vocabulary(const Json& tokenizer, Vocabulary& own) {
  const Json& model = tokenizer.at("model");
  own.patterns = patterns_of(member(tokenizer, "pre_tokenizer"));
  own.prefers_whole_words = value_or(model, "ignore_merges", false);
  for (const Json& step : steps_of(member(tokenizer, "normalizer"), "normalizers")) {
    if (step.at("type") != "NFC") throw std::runtime_error(not_byte_level);
    own.composes = true;
  }
  const Json& added = tokenizer.at("added_tokens");
  own.tokens.resize(model.at("vocab").size() + added.size());
  for (const auto& [text, id] : model.at("vocab").items()) own.tokens.at(id) = text;
  for (const Json& token : added) {
    own.tokens.at(token.at("id")) = token.at("content");
    own.added.push_back({token.at("id"), token.at("special")});
  }
  for (const Json& merge : model.at("merges")) {
    own.merges.push_back(merge.is_string() ? merge.get<std::string>()
                                           : merge.at(0).get<std::string>() + ' ' +
                                                 merge.at(1).get<std::string>());
  }
  for (const Json& step : steps_of(member(tokenizer, "post_processor"), "processors")) {
    if (step.at("type") != "TemplateProcessing" ||
        !step.at("single").at(0).contains("SpecialToken"))
      continue;
    own.start = step.at("special_tokens")
                    .at(step.at("single").at(0).at("SpecialToken").at("id"))
                    .at("ids")
                    .at(0);
  }
}

void add_ends(const Json& config, Vocabulary& vocabulary) {
  // Null has no members, and a number has itself.
  for (const Json& id : member(config, "eos_token_id")) vocabulary.ends.push_back(id);
}

}  // namespace

Checkpoint open_folder(const std::string& path) {
  Checkpoint own{tenon::FileReader(path)};
  own.names = {"model.embed_tokens", "model.norm",       "lm_head",
               "model.layers.",      "input_layernorm",  "self_attn.q_proj",
               "self_attn.k_proj",   "self_attn.v_proj", "self_attn.q_norm",
               "self_attn.k_norm",   "self_attn.o_proj", "post_attention_layernorm",
               "mlp.gate_proj",      "mlp.up_proj",      "mlp.down_proj"};
  read_json(path + "/config.json", true, [&](const Json& config) {
    // The scales of such weights lie in other tensors.
    if (!member(config, "quantization_config").is_null())
      throw std::runtime_error("the model is quantised; use a GGUF file for that");
    own.architecture = architecture_of(config);
    add_ends(config, own.vocabulary);
  });
  read_json(path + "/tokenizer.json", true,
            [&](const Json& tokenizer) { read_vocabulary(tokenizer, own.vocabulary); });
  read_json(path + "/generation_config.json", false,
            [&](const Json& config) { add_ends(config, own.vocabulary); });
  read_json(path + "/tokenizer_config.json", false, [&](const Json& config) {
    // It is a text, or a list of named ones.
    for (const Json& item : member(config, "chat_template")) {
      if (item.is_string()) own.chat_template = item;
      if (member(item, "name") == "default") own.chat_template = item.at("template");
    }
  });
  if (const std::ifstream file(path + "/chat_template.jinja"); file) {
    own.chat_template = (std::ostringstream() << file.rdbuf()).str();
  }
  return own;
}

}  // namespace generate
