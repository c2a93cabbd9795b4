// Optimizer: the base of all that update parameters in place from their gradients.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tenon/compile.hpp>
#include <tenon/nn/module.hpp>
#include <tenon/ops/views.hpp>
#include <utility>
#include <vector>

namespace tenon::detail {

inline void check_setting(const std::string& name, double value, bool is_share = false) {
  if (value >= 0 && value < (is_share ? 1 : std::numeric_limits<double>::infinity())) return;
  throw Error(ErrorCode::invalid_argument, "an optimizer's " + name + " must be at least 0 and " +
                                               (is_share ? "below 1" : "finite") + ", not " +
                                               std::to_string(value));
}

}  // namespace tenon::detail

namespace tenon::nn {

/// What sets one optimizer apart from another.
struct UpdateRule {
  using Tensors = std::vector<Tensor>;
  /// The new parameter and moments, from the old ones, the gradient, the learning rate and the
  /// step, counted from 1. It is compiled, and sees neither 16-bit nor complex tensors.
  using Formula =
      std::function<Tensors(const Tensors&, const Tensor&, const Tensor&, const Tensor&)>;

  /// The names of the tensors that are kept for each parameter. They start as zeros.
  std::vector<std::string> moments;
  Formula formula;
};

/// An optimizer's options, "lr" first, and the rule that follows from them.
struct OptimizerSettings {
  std::vector<std::string> names;
  std::vector<double> values;
  /// It is called again when other values are loaded, and throws if they are invalid.
  UpdateRule (*rule_for)(const std::vector<double>&);
  /// If the values decide which moments there are: all that there can be.
  std::vector<std::string> all_moments{};
};

/// Derive from it, and hand its constructor an OptimizerSettings. Its state follows each parameter
/// to another device or dtype.
class Optimizer : public Stateful {
 public:
  /// Two optimizers would update the same moments.
  Optimizer(const Optimizer&) = delete;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer& operator=(Optimizer&&) = default;
  ~Optimizer() override = default;

  /// Updates each parameter that has a gradient.
  void step() {
    const NoGradScope off;
    follow_options();
    const bool is_captured = tenon_is_capturing() != 0;
    Tensor rate;
    if (is_captured) detail::outside_capture([&] { rate = option(0); });
    for (const Entry& entry : entries_) {
      const Tensor gradient = entry.parameter->grad();
      if (!gradient.defined()) continue;
      const DType dtype = real_dtype(widened(gradient));
      update_(targets_of(entry), gradient,
              is_captured ? astype(rate, dtype) : gradient.runtime().full({}, lr(), dtype, Cpu{}),
              entry.step);
    }
    for (std::size_t i = 1; is_captured && i < values_->size(); ++i) {
      detail::watch(values_, reinterpret_cast<const std::int64_t&>((*values_)[i]), false);
    }
    detail::watch(replacements_, *replacements_, true);
  }
  /// Clears the gradients, which `backward` would otherwise add to.
  void zero_grad() const {
    for (const Entry& entry : entries_) entry.parameter->set_grad({});
  }

  /// The learning rate. Changing it costs nothing.
  [[nodiscard]] double lr() const { return values_->front(); }
  void set_lr(double lr) {
    detail::check_setting("lr", lr);
    if (tenon_is_capturing() != 0) {
      throw Error(ErrorCode::capture,
                  "cannot set a learning rate while a function is captured; set it between calls");
    }
    values_->front() = lr;
  }

  /// Its options, and under each parameter's name its "step", its moments, and for one of 16 bits
  /// its "master" in float32.
  [[nodiscard]] std::vector<NamedTensor> state() const final {
    follow_options();
    return tensors(
        [](const std::string& /*option*/) { return true; },
        [](const std::string& /*name*/, bool is_used, bool /*is_master*/) { return is_used; });
  }
  /// Options other than "lr" stay as they are unless they are offered. If they are, so are the
  /// moments that they need. A master may be left out.
  [[nodiscard]] std::vector<NamedTensor> state_to_load(
      const std::function<bool(const std::string&)>& is_offered) const final {
    follow_options();
    const bool has_options = std::ranges::all_of(settings_.names, is_offered);
    return tensors([&](const std::string& option) { return option == "lr" || is_offered(option); },
                   [&](const std::string& name, bool is_used, bool is_master) {
                     const bool may_differ = is_master || (has_options && moments_vary_);
                     return may_differ ? is_offered(name) : is_used;
                   });
  }
  void check_load(const std::function<Tensor(const std::string&)>& incoming) const final {
    std::vector<double> values = *values_;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (const Tensor x = incoming(settings_.names[i]); x.defined()) values[i] = x.item<double>();
    }
    detail::check_setting("lr", values.front());
    settings_.rule_for(values);
  }

 protected:
  /// It leaves out parameters that are read-only, and so cannot be trained.
  Optimizer(const std::vector<Parameter>& parameters, OptimizerSettings settings)
      : settings_(checked(std::move(settings))),
        moments_vary_(!settings_.all_moments.empty()),
        values_(std::make_shared<std::vector<double>>(settings_.values)),
        rule_(settings_.rule_for(*values_)),
        update_(compiled(rule_)) {
    set_lr(lr());
    if (!moments_vary_) settings_.all_moments = rule_.moments;
    std::set<std::string> names;
    for (const Parameter& x : parameters) {
      if (!names.insert(x.name()).second) {
        throw Error(ErrorCode::invalid_argument,
                    "an optimizer got \"" + x.name() +
                        "\" twice; list a parameter once, and make several modules parts of one");
      }
      if (x->is_read_only() && !x->requires_grad()) continue;
      entries_.push_back({x, x->runtime().zeros({}, DType::int64, Cpu{})});
      for (const std::string& name : rule_.moments) kept(entries_.back(), name);
    }
    if (entries_.empty())
      throw Error(ErrorCode::invalid_argument, "an optimizer needs parameters that it can write");
  }

 private:
  struct Entry {
    [[nodiscard]] bool has_master() const { return widened(*parameter) != parameter->dtype(); }

    Parameter parameter;
    Tensor step;
    mutable std::map<std::string, Tensor> tensors{};
  };

  /// Writes into a parameter, its moments and its count of steps.
  using Update = std::function<void(std::vector<Tensor>, Tensor, const Tensor&, const Tensor&)>;

  static constexpr const char* master = "master";

  static OptimizerSettings checked(OptimizerSettings settings) {
    if (settings.names.empty() || settings.names.front() != "lr" ||
        settings.values.size() != settings.names.size() || settings.rule_for == nullptr) {
      throw Error(
          ErrorCode::invalid_argument,
          "an optimizer needs a rule, and a name for each value, of which \"lr\" is the first");
    }
    return settings;
  }

  /// Catches up with options that were loaded.
  void follow_options() const {
    settings_.values.front() = lr();
    if (settings_.values == *values_) return;
    rule_ = settings_.rule_for(*values_);
    update_ = compiled(rule_);
    settings_.values = *values_;
  }

  /// `lists(name, is_used, is_master)` chooses among the parameters' tensors.
  template <class ListsOption, class Lists>
  [[nodiscard]] std::vector<NamedTensor> tensors(const ListsOption& lists_option,
                                                 const Lists& lists) const {
    std::vector<NamedTensor> result;
    for (std::size_t i = 0; i < values_->size(); ++i) {
      if (lists_option(settings_.names[i])) result.push_back({settings_.names[i], option(i)});
    }
    for (const Entry& entry : entries_) {
      const std::string prefix = entry.parameter.name() + ".";
      result.push_back({prefix + "step", entry.step});
      for (const std::string& name : settings_.all_moments) {
        const bool is_used = std::ranges::count(rule_.moments, name) != 0;
        if (lists(prefix + name, is_used, false))
          result.push_back({prefix + name, kept(entry, name)});
      }
      if (lists(prefix + master, entry.has_master(), true))
        result.push_back({prefix + master, kept(entry, master)});
    }
    return result;
  }

  /// In 16 bits, the squares of small gradients would vanish.
  static DType widened(const Tensor& x) {
    return x.dtype() == DType::float16 || x.dtype() == DType::bfloat16 ? DType::float32 : x.dtype();
  }

  /// A tensor over its value.
  [[nodiscard]] Tensor option(std::size_t i) const {
    return entries_.at(0).step.runtime().wrap(&(*values_)[i], {}, {.deleter = [own = values_] {}});
  }

  /// A moment or the master, beside the parameter as that is now. It starts as zeros.
  const Tensor& kept(const Entry& entry, const std::string& name) const {
    const Tensor& parameter = *entry.parameter;
    const DType dtype = widened(parameter);
    Tensor& x = entry.tensors[name];
    if (x.defined() && x.dtype() == dtype && x.device() == parameter.device()) return x;
    detail::outside_capture([&] {
      x = x.defined() ? astype(x, dtype, {.device = parameter.device()})
                      : parameter.runtime().zeros(parameter.shape(), dtype, parameter.device());
    });
    ++*replacements_;
    return x;
  }

  /// The parameter, its moments, and last any master.
  [[nodiscard]] std::vector<Tensor> targets_of(const Entry& entry) const {
    std::vector<Tensor> targets{*entry.parameter};
    for (const std::string& name : rule_.moments) targets.push_back(kept(entry, name));
    if (entry.has_master()) targets.push_back(kept(entry, master));
    // The rest is left from another dtype, or from other options.
    if (entry.tensors.size() >= targets.size()) {
      std::erase_if(entry.tensors, [&](const auto& named) {
        return std::ranges::count(targets, named.second.raw(), &Tensor::raw) == 0;
      });
      ++*replacements_;
    }
    return targets;
  }

  /// A complex tensor's parts are updated one by one.
  static Tensor real_numbers(const Tensor& x) {
    if (!dtypes::complex.contains(x.dtype())) return x;
    return reinterpret(reshape(contiguous(x), {x.size()}), real_dtype(x.dtype()));
  }

  /// In 16 bits most steps would be rounded away. So such a parameter has a master, which takes its
  /// place wherever it still rounds to it.
  static Compiled<Update> compiled(const UpdateRule& rule) {
    return compile(Update([formula = rule.formula](std::vector<Tensor> targets, Tensor slope,
                                                   const Tensor& rate, const Tensor& steps) {
      std::ranges::transform(targets, targets.begin(), real_numbers);
      slope = real_numbers(slope);
      std::vector<Tensor> old = targets;
      const bool has_master = widened(slope) != slope.dtype();
      if (has_master) {
        old.front() =
            where(astype(old.back(), slope.dtype()) == old.front(), old.back(), old.front());
        slope = astype(slope, widened(slope));
      }
      const Tensor step = steps + 1;
      std::vector<Tensor> results = formula(old, slope, rate, astype(step, rate.dtype()));
      if (results.size() + (has_master ? 1 : 0) != targets.size()) {
        throw Error(ErrorCode::invalid_argument,
                    "an optimizer's formula must give the parameter, and then each moment");
      }
      if (has_master) results.push_back(results.front());
      copy(steps, step);
      for (std::size_t i = 0; i < targets.size(); ++i) copy(targets[i], results[i]);
    }));
  }

  /// With the values that the rule was made for.
  mutable OptimizerSettings settings_;
  /// Whether the options decide which moments there are.
  bool moments_vary_;
  /// The options. The tensors that `state` lends may outlive the optimizer.
  std::shared_ptr<std::vector<double>> values_;
  mutable UpdateRule rule_;
  mutable Compiled<Update> update_;
  /// Counts the changes in which tensors it keeps, for a compiled function that calls `step`.
  std::shared_ptr<std::int64_t> replacements_ = std::make_shared<std::int64_t>();
  std::vector<Entry> entries_;
};

}  // namespace tenon::nn
