// The command line of generate.
#include "options.hpp"

#include <getopt.h>

#include <charconv>
#include <limits>
#include <string_view>
#include <vector>

namespace generate {

const char* const usage = R"(usage: generate MODEL [OPTIONS] [--] TEXT
       generate MODEL [OPTIONS] --bench PROMPT NEW

Answers a text, or with --bench times a prompt of PROMPT tokens and NEW more. MODEL is a GGUF file or
a Hugging Face folder, of the Llama or the Qwen family. To get one:

  pip install huggingface_hub
  hf download HuggingFaceTB/SmolLM2-135M-Instruct --include '*.json' --include model.safetensors --local-dir smollm2

  --system TEXT      the system message, in place of the model's own
  --raw              continue the text, which may have control tokens, with no chat around it
  --tokens N         stop after so many (512)
  --temperature T    0 takes the likeliest token (0)
  --top-k K          draw from the K likeliest (40)
  --top-p P          and of those from the fewest that have this probability (1)
  --seed N           for the same draws in every run
  --float32          keep the activations and the cache in float32
  --ids              print the ids of the prompt's tokens, and on a second line the answer's
  --logits FILE      save the logits after each of the prompt's tokens, as .npy
  --config FILE      Tenon's config, which chooses the device and the threads
)";

namespace {

template <class T>
T number(std::string_view text, const char* name, T least, T most = std::numeric_limits<T>::max()) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most)
    return value;
  std::string range = least == 0 ? "from 0" : "from 1";
  range += most == 1 ? " to 1" : " on";
  throw UsageError(std::string(name) + " takes a " + (std::is_integral_v<T> ? "whole " : "") +
                   "number " + range);
}

}  // namespace

Options parse_options(int argc, char** argv) {
  constexpr option known[] = {
      {"system", required_argument, nullptr, 's'}, {"raw", no_argument, nullptr, 'r'},
      {"tokens", required_argument, nullptr, 'n'}, {"temperature", required_argument, nullptr, 't'},
      {"top-k", required_argument, nullptr, 'k'},  {"top-p", required_argument, nullptr, 'p'},
      {"seed", required_argument, nullptr, 'e'},   {"float32", no_argument, nullptr, 'f'},
      {"ids", no_argument, nullptr, 'i'},          {"logits", required_argument, nullptr, 'l'},
      {"config", required_argument, nullptr, 'c'}, {"bench", no_argument, nullptr, 'b'},
      {"help", no_argument, nullptr, 'h'},         {}};
  Options own;
  bool is_bench = false;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet.
  for (int letter = 0; (letter = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    switch (letter) {
      case 's': own.system = optarg; break;
      case 'r': own.is_raw = true; break;
      case 'n': own.new_tokens = number<std::int64_t>(optarg, "--tokens", 0); break;
      case 't': own.sampling.temperature = number<double>(optarg, "--temperature", 0); break;
      case 'k': own.sampling.top_k = number<std::int64_t>(optarg, "--top-k", 1); break;
      case 'p': own.sampling.top_p = number<double>(optarg, "--top-p", 0, 1); break;
      case 'e': own.seed = number<std::uint64_t>(optarg, "--seed", 0); break;
      case 'f': own.is_float32 = true; break;
      case 'i': own.shows_ids = true; break;
      case 'l': own.logits = optarg; break;
      case 'c': own.config = optarg; break;
      case 'b': is_bench = true; break;
      case 'h': own.shows_help = true; return own;
      default: throw UsageError("the options are below; if that was the text, put -- before it");
    }
  }
  const std::vector<std::string> rest(argv + optind, argv + argc);
  if (rest.size() != (is_bench ? 3 : 2)) {
    throw UsageError(is_bench ? "--bench takes a model and two numbers"
                              : "give a model and one text, in quotes");
  }
  if (own.logits && !own.logits->ends_with(".npy"))
    throw UsageError("--logits takes a name that ends in .npy");
  own.model = rest[0];
  own.prompt = rest[1];
  if (is_bench) {
    own.bench = number<std::int64_t>(rest[1], "--bench", 1);
    own.new_tokens = number<std::int64_t>(rest[2], "--bench", 1);
  }
  return own;
}

}  // namespace generate
