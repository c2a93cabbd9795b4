// Checkpoints: all that a training run needs to go on, in one file that is saved atomically.
#pragma once

#include <functional>
#include <string>
#include <tenon/nn/state.hpp>
#include <tenon/ops/random.hpp>
#include <utility>
#include <vector>

namespace tenon::nn {

/// Something that goes into a checkpoint under a name. It is borrowed.
class Part {
 public:
  /// A module or an optimizer.
  Part(std::string name, const Stateful& holder)
      : name_(std::move(name)),
        holder_(&holder),
        state_([&holder](const Runtime&, const detail::Offered& is_offered) {
          return is_offered ? holder.state_to_load(is_offered) : holder.state();
        }) {}
  Part(std::string name, const Stateful&& holder) = delete;
  /// A variable of the host's, such as the number of steps.
  template <Element T>
  Part(std::string name, T& number)
      : name_(std::move(name)), state_([&number](const Runtime& runtime, const detail::Offered&) {
          return std::vector<NamedTensor>{{"", runtime.wrap(&number, {})}};
        }) {}

  /// Its tensors, under their names in the file: those to save, or those for a load to fill.
  [[nodiscard]] std::vector<NamedTensor> state(const Runtime& runtime,
                                               const detail::Offered& is_offered = {}) const {
    const auto has = [&](const std::string& own) {
      return is_offered(detail::join_names(name_, own));
    };
    std::vector<NamedTensor> tensors = state_(runtime, is_offered ? has : is_offered);
    for (NamedTensor& named : tensors) named.name = detail::join_names(name_, named.name);
    return tensors;
  }

  void check_load(const detail::Incoming& incoming) const {
    if (holder_ == nullptr) return;
    holder_->check_load(
        [&](const std::string& own) { return incoming(detail::join_names(name_, own)); });
  }

 private:
  std::string name_;
  const Stateful* holder_ = nullptr;
  std::function<std::vector<NamedTensor>(const Runtime&, const detail::Offered&)> state_;
};

}  // namespace tenon::nn

namespace tenon::detail {

inline std::vector<NamedTensor> checkpoint_state(const Runtime& runtime, RandomState& random,
                                                 std::vector<nn::Part> parts,
                                                 const Offered& is_offered = {}) {
  parts.emplace_back("random.seed", random.seed);
  parts.emplace_back("random.draws", random.draws);
  std::vector<NamedTensor> tensors;
  for (const nn::Part& part : parts) {
    const std::vector<NamedTensor> own = part.state(runtime, is_offered);
    tensors.insert(tensors.end(), own.begin(), own.end());
  }
  return tensors;
}

}  // namespace tenon::detail

namespace tenon::nn {

/// Saves the parts and the runtime's random state:
/// `save_checkpoint(runtime, path, {{"model", net}, {"optimizer", sgd}, {"step", step}})`.
inline void save_checkpoint(const Runtime& runtime, const std::string& path,
                            const std::vector<Part>& parts) {
  RandomState random = random_state(runtime);
  save_all(path, detail::checkpoint_state(runtime, random, parts));
}

/// Restores all of those in place, or after an error none. What `ignore` names stays as it is:
/// `{"optimizer.weight_decay", "random"}`.
inline void load_checkpoint(const Runtime& runtime, const std::string& path,
                            const std::vector<Part>& parts,
                            const std::vector<std::string>& ignore = {}) {
  RandomState random = random_state(runtime);
  const auto targets_for = [&](const detail::Offered& is_offered) {
    return detail::checkpoint_state(runtime, random, parts, is_offered);
  };
  const auto check_parts = [&](const detail::Incoming& incoming) {
    for (const Part& part : parts) part.check_load(incoming);
  };
  detail::load_into(targets_for, check_parts, path, {.ignore = ignore});
  set_random_state(runtime, random);
}

}  // namespace tenon::nn
