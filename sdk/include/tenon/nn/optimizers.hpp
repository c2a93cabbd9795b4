// Optimizers, which update parameters in place from their gradients, as PyTorch's do.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tenon/compile.hpp>
#include <tenon/nn/module.hpp>
#include <tenon/ops/exponential.hpp>
#include <tenon/ops/views.hpp>
#include <utility>
#include <vector>

namespace tenon::detail {

/// What sets one optimizer apart from another.
struct UpdateRule {
  using Tensors = std::vector<Tensor>;
  /// The new parameter and moments, from the old ones, the gradient, the learning rate and the
  /// step, counted from 1.
  using Formula =
      std::function<Tensors(const Tensors&, const Tensor&, const Tensor&, const Tensor&)>;

  /// The names of the tensors that are kept for each parameter. They start as zeros.
  std::vector<std::string> moments;
  Formula formula;
};

/// An optimizer's options, the learning rate first, and the rule that follows from them.
struct OptimizerSettings {
  std::vector<std::string> names;
  std::vector<double> values;
  /// It checks the values.
  UpdateRule (*rule_for)(const std::vector<double>&);
  /// The moments that it has with any values.
  std::vector<std::string> all_moments;
};

inline void check_setting(const std::string& name, double value, bool is_share = false) {
  if (value >= 0 && value < (is_share ? 1 : std::numeric_limits<double>::infinity())) return;
  throw Error(ErrorCode::invalid_argument, "an optimizer's " + name + " must be at least 0 and " +
                                               (is_share ? "below 1" : "finite") + ", not " +
                                               std::to_string(value));
}

}  // namespace tenon::detail

namespace tenon::nn {

/// The base of Sgd and AdamW. Its state follows each parameter to another device or dtype.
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

 private:
  friend class Sgd;
  friend class AdamW;

  struct Entry {
    [[nodiscard]] bool has_master() const { return widened(*parameter) != parameter->dtype(); }

    Parameter parameter;
    Tensor step;
    mutable std::map<std::string, Tensor> tensors{};
  };

  /// Writes into a parameter, its moments and its count of steps.
  using Update = std::function<void(std::vector<Tensor>, Tensor, const Tensor&, const Tensor&)>;

  static constexpr const char* master = "master";

  Optimizer(const std::vector<Parameter>& parameters, detail::OptimizerSettings settings,
            bool moments_vary)
      : settings_(std::move(settings)),
        moments_vary_(moments_vary),
        values_(std::make_shared<std::vector<double>>(settings_.values)),
        rule_(settings_.rule_for(*values_)),
        update_(compiled(rule_)) {
    set_lr(lr());
    if (parameters.empty())
      throw Error(ErrorCode::invalid_argument, "an optimizer needs parameters");
    std::set<std::string> names;
    for (const Parameter& x : parameters) {
      if (!names.insert(x.name()).second) {
        throw Error(ErrorCode::invalid_argument,
                    "an optimizer got \"" + x.name() +
                        "\" twice; list a parameter once, and make several modules parts of one");
      }
      entries_.push_back({x, x->runtime().zeros({}, DType::int64, Cpu{})});
      for (const std::string& name : rule_.moments) kept(entries_.back(), name);
    }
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
  static Compiled<Update> compiled(const detail::UpdateRule& rule) {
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
      if (has_master) results.push_back(results.front());
      copy(steps, step);
      for (std::size_t i = 0; i < targets.size(); ++i) copy(targets[i], results[i]);
    }));
  }

  /// With the values that the rule was made for.
  mutable detail::OptimizerSettings settings_;
  /// Whether the options decide which moments there are.
  bool moments_vary_;
  /// The options. The tensors that `state` lends may outlive the optimizer.
  std::shared_ptr<std::vector<double>> values_;
  mutable detail::UpdateRule rule_;
  mutable Compiled<Update> update_;
  /// Counts the changes in which tensors it keeps, for a compiled function that calls `step`.
  std::shared_ptr<std::int64_t> replacements_ = std::make_shared<std::int64_t>();
  std::vector<Entry> entries_;
};

struct SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  /// This multiple of the parameter is added to its gradient.
  double weight_decay = 0;
  bool nesterov = false;
};

/// Stochastic gradient descent. With momentum, it keeps a "momentum_buffer".
class Sgd : public Optimizer {
 public:
  explicit Sgd(const std::vector<Parameter>& parameters, const SgdOptions& options = {})
      : Optimizer(
            parameters,
            {{"lr", "momentum", "weight_decay", "nesterov"},
             {options.lr, options.momentum, options.weight_decay, options.nesterov ? 1.0 : 0.0},
             rule,
             {"momentum_buffer"}},
            true) {}

 private:
  static detail::UpdateRule rule(const std::vector<double>& values) {
    const SgdOptions options{values[0], values[1], values[2], values[3] != 0};
    using Tensors = std::vector<Tensor>;
    detail::check_setting("momentum", options.momentum);
    detail::check_setting("weight_decay", options.weight_decay);
    if (options.nesterov && options.momentum == 0) {
      throw Error(ErrorCode::invalid_argument, "Sgd: nesterov needs a momentum above 0");
    }
    const auto formula = [options](const Tensors& old, Tensor slope, const Tensor& lr,
                                   const Tensor& /*step*/) {
      const Tensor& x = old[0];
      if (options.weight_decay != 0) slope = slope + options.weight_decay * x;
      if (options.momentum == 0) return Tensors{x - lr * slope};
      const Tensor velocity = options.momentum * old[1] + slope;
      slope = options.nesterov ? slope + options.momentum * velocity : velocity;
      return Tensors{x - lr * slope, velocity};
    };
    return {std::vector<std::string>(options.momentum != 0 ? 1 : 0, "momentum_buffer"), formula};
  }
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// Each step shrinks the parameter by the share `lr * weight_decay`.
  double weight_decay = 1e-2;
};

/// Adam with decoupled weight decay. It keeps an "exp_avg" and an "exp_avg_sq".
class AdamW : public Optimizer {
 public:
  explicit AdamW(const std::vector<Parameter>& parameters, const AdamWOptions& options = {})
      : Optimizer(parameters,
                  {{"lr", "beta1", "beta2", "eps", "weight_decay"},
                   {options.lr, options.beta1, options.beta2, options.eps, options.weight_decay},
                   rule,
                   {"exp_avg", "exp_avg_sq"}},
                  false) {}

 private:
  static detail::UpdateRule rule(const std::vector<double>& values) {
    const AdamWOptions options{values[0], values[1], values[2], values[3], values[4]};
    using Tensors = std::vector<Tensor>;
    detail::check_setting("beta1", options.beta1, true);
    detail::check_setting("beta2", options.beta2, true);
    detail::check_setting("eps", options.eps);
    detail::check_setting("weight_decay", options.weight_decay);
    const auto formula = [options](const Tensors& old, const Tensor& slope, const Tensor& lr,
                                   const Tensor& step) {
      // This is 1 - beta^step, with all its digits.
      const auto filled = [&](double beta) { return -expm1(step * std::log(beta)); };
      const Tensor decay = 1 - lr * options.weight_decay;
      const Tensor step_size = lr / filled(options.beta1);
      const Tensor correction = rsqrt(filled(options.beta2));
      const Tensor mean = old[1] + (1 - options.beta1) * (slope - old[1]);
      const Tensor square = options.beta2 * old[2] + (1 - options.beta2) * slope * slope;
      const Tensor spread = sqrt(square) * correction + options.eps;
      return Tensors{old[0] * decay - step_size * mean / spread, mean, square};
    };
    return {{"exp_avg", "exp_avg_sq"}, formula};
  }
};

}  // namespace tenon::nn
