// Says how alike some texts are in meaning: the cosines between their MiniLM embeddings.
#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <span>
#include <stdexcept>
#include <tenon/tenon.hpp>

#include "model.hpp"
#include "tokenizer.hpp"

namespace embed {
namespace {

constexpr const char* usage =
    R"(usage: embed [--config FILE] [--lines FILE] [--ids] MODEL_FOLDER [--] [TEXT...]

Prints the cosines between the texts and the lines of the file, or with --ids their tokens.
The folder needs model.safetensors and vocab.txt. To get them:

  pip install huggingface_hub
  hf download sentence-transformers/all-MiniLM-L6-v2 model.safetensors vocab.txt --local-dir minilm
)";

using Ids = std::vector<std::int64_t>;

/// One that is cut short, or another model's, would give wrong cosines and no error.
std::vector<std::string> read_vocabulary(const std::string& folder) {
  std::vector<std::string> tokens = read_lines(folder + "/vocab.txt");
  const std::vector<tenon::FileEntry> weights = tenon::FileReader(folder).entries();
  const auto words = std::ranges::find(weights, words_name, &tenon::FileEntry::name);
  if (words == weights.end() || words->shape.size() != 2) {
    throw std::runtime_error(folder + "/model.safetensors is not a BERT model\n\n" + usage);
  }
  if (words->shape[0] != std::ssize(tokens)) {
    throw std::runtime_error(folder + "/vocab.txt has " + std::to_string(tokens.size()) +
                             " tokens, but the model has " + std::to_string(words->shape[0]) +
                             "\n\n" + usage);
  }
  return tokens;
}

std::vector<Ids> tokenize(const std::string& folder, const std::vector<std::string>& texts) {
  const Tokenizer tokenizer(read_vocabulary(folder));
  std::vector<Ids> all;
  for (const std::string& text : texts) {
    const std::string name = "text " + std::to_string(all.size() + 1);
    try {
      const auto [ids, is_truncated] = tokenizer.encode(text, most_tokens);
      if (is_truncated) std::cerr << name << ": only its first " << ids.size() << " tokens count\n";
      all.push_back(ids);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(name + ": " + error.what());
    }
  }
  return all;
}

/// The texts go through the network together, padded to the longest.
Tensor embed_batch(const tenon::Runtime& runtime, const Model& model, std::span<const Ids> texts) {
  const auto length = std::ssize(*std::ranges::max_element(texts, {}, &Ids::size));
  Ids padded;
  for (Ids ids : texts) {
    ids.resize(length, -1);
    padded.insert(padded.end(), ids.begin(), ids.end());
  }
  const Tensor ids = reshape(runtime.asarray(padded), {-1, length});
  return model(maximum(ids, 0), ids >= 0);
}

void print_cosines(const tenon::Runtime& runtime, const std::string& folder,
                   const std::vector<std::string>& texts, std::span<const Ids> ids) {
  constexpr std::size_t batch_size = 32;
  const Model model = minilm(load_all(runtime, folder, {.frozen = true}).tensors);
  std::vector<Tensor> batches;
  for (std::size_t first = 0; first < ids.size(); first += batch_size) {
    const std::size_t count = std::min(batch_size, ids.size() - first);
    batches.push_back(embed_batch(runtime, model, ids.subspan(first, count)));
  }
  const Tensor vectors = concat(batches);
  const Tensor cosines = astype(matmul(vectors, matrix_transpose(vectors)), tenon::DType::float32,
                                {.device = tenon::Cpu{}});
  const auto at = cosines.accessor<const float, 2>();
  std::cout << std::fixed << std::setprecision(4);
  for (std::int64_t i = 0; i < cosines.size(0); ++i) {
    for (std::int64_t j = 0; j < cosines.size(1); ++j) std::cout << std::setw(7) << at(i, j) << ' ';
    std::cout << ' ' << texts[i] << '\n';
  }
}

bool is_blank(const std::string& line) {
  return line.find_first_not_of(" \t\r\f\v") == std::string::npos;
}

void print_ids(const std::vector<Ids>& texts) {
  for (const Ids& ids : texts) {
    for (const std::int64_t& id : ids) std::cout << id << (&id == &ids.back() ? '\n' : ' ');
  }
}

}  // namespace
}  // namespace embed

int main(int argc, char** argv) try {
  const char* config = nullptr;
  const char* lines = nullptr;
  bool shows_ids = false;
  bool is_wrong = false;
  std::vector<std::string> texts;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--config" && i + 1 < argc) {
      config = argv[++i];
    } else if (argument == "--lines" && i + 1 < argc) {
      lines = argv[++i];
    } else if (argument == "--ids") {
      shows_ids = true;
    } else if (argument == "--") {
      texts.insert(texts.end(), argv + i + 1, argv + argc);
      break;
    } else {
      is_wrong = is_wrong || argument.starts_with("--");
      texts.push_back(argument);
    }
  }
  if (is_wrong || texts.empty()) {
    std::cerr << embed::usage;
    return 2;
  }
  const std::string folder = texts.front();
  texts.erase(texts.begin());
  const bool is_sharded = std::filesystem::exists(folder + "/model.safetensors.index.json");
  for (const char* file : {is_sharded ? "/" : "/model.safetensors", "/vocab.txt"}) {
    if (!std::filesystem::exists(folder + file)) {
      throw std::runtime_error("there is no " + folder + file + "\n\n" + embed::usage);
    }
  }
  if (lines != nullptr) {
    std::ranges::remove_copy_if(embed::read_lines(lines), std::back_inserter(texts),
                                embed::is_blank);
    if (texts.empty()) throw std::runtime_error(std::string(lines) + " has no lines of text");
  } else if (texts.empty()) {
    texts = {"The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."};
  }

  const std::vector<embed::Ids> ids = embed::tokenize(folder, texts);
  if (shows_ids) {
    embed::print_ids(ids);
  } else {
    embed::print_cosines(config != nullptr ? tenon::Runtime::from_file(config) : tenon::Runtime(),
                         folder, texts, ids);
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
