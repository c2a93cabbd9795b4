// The optimizers that come with Tenon. Their updates are PyTorch's.
#pragma once

#include <cmath>
#include <tenon/nn/optimizer.hpp>
#include <tenon/ops/exponential.hpp>

namespace tenon::nn {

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
      : Optimizer(parameters, {{"lr", "momentum", "weight_decay", "nesterov"},
                               {options.lr, options.momentum, options.weight_decay,
                                options.nesterov ? 1.0 : 0.0},
                               rule,
                               {"momentum_buffer"}}) {}

 private:
  static UpdateRule rule(const std::vector<double>& values) {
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
                   rule}) {}

 private:
  static UpdateRule rule(const std::vector<double>& values) {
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
