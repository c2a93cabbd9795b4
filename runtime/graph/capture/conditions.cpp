// Conditions: the state, beside its arguments, that a function was captured in.
#include "graph/capture/conditions.hpp"

#include <cstring>

#include "core/error.hpp"

namespace tenon::graph {
namespace {

/// The host may hold the word as another type.
std::int64_t load_word(const std::int64_t* word) {
  std::int64_t value = 0;
  std::memcpy(&value, word, sizeof(value));
  return value;
}

}  // namespace

void Conditions::add_word(const TenonWatch& watch) {
  std::shared_ptr<void> owner;
  if (watch.release != nullptr) owner.reset(watch.state, watch.release);
  const std::int64_t value = load_word(&core::required(watch.word, "the word"));
  words_.try_emplace(watch.word, Word{value, watch.is_counter != 0, std::move(owner)});
}

void Conditions::add_history(const Tensor& tensor) {
  histories_.emplace_back(tensor, core::state(tensor).origin.history);
}

void Conditions::add_gradient(const autograd::Node::Handle& leaf, bool is_present) {
  gradients_.emplace_back(leaf, is_present);
}

void Conditions::add(const Conditions& others) {
  words_.insert(others.words_.begin(), others.words_.end());
  histories_.insert(histories_.end(), others.histories_.begin(), others.histories_.end());
  gradients_.insert(gradients_.end(), others.gradients_.begin(), others.gradients_.end());
}

Validity Conditions::check() const {
  bool holds = true;
  for (const auto& [address, word] : words_) {
    if (load_word(address) == word.value) continue;
    if (word.is_counter) return Validity::expired;
    holds = false;
  }
  for (const auto& [tensor, history] : histories_) {
    if (core::state(tensor).origin.history.get() == history.get()) continue;
    if (history.get() != nullptr) return Validity::expired;
    holds = false;
  }
  for (const auto& [leaf, is_present] : gradients_) {
    holds = holds && as_leaf(leaf).has_gradient() == is_present;
  }
  return holds ? Validity::valid : Validity::suspended;
}

}  // namespace tenon::graph
