// What a model's description must satisfy, whichever way it was published.
#include "checkpoint.hpp"

#include <stdexcept>

namespace generate {

void check_family(const std::string& name) {
  if (name == "llama" || name == "qwen2" || name == "qwen3") return;
  throw std::runtime_error("the model's architecture is \"" + name +
                           "\", and not llama, qwen2 or qwen3");
}

void Architecture::check() const {
  constexpr std::int64_t most = 4096;
  for (const auto& [size, name] : {std::pair(layers, "layers"),
                                   {heads, "heads"},
                                   {key_heads, "heads of keys"},
                                   {features, "features in a head"}}) {
    if (size < 1 || size > most)
      throw std::runtime_error("the model is said to have " + std::to_string(size) + " " + name);
  }
  if (rotary_base > 0 && epsilon >= 0) return;
  throw std::runtime_error(
      "the model's rotary base must be positive, and its norms' epsilon not negative");
}

}  // namespace generate
