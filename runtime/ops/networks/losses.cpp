// The records of the losses. They are definitions alone, through which the gradients flow.
#include <tenon/ops/activations.hpp>

#include "ops/elements.hpp"
#include "ops/networks/networks.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

enum class Reduction : std::uint8_t { none, mean, sum };

Reduction reduction_named(const std::string& name) {
  return static_cast<Reduction>(choice_of("reduction", name, {"none", "mean", "sum"}));
}

Tensor reduced(const Tensor& losses, Reduction reduction, DType dtype) {
  if (reduction == Reduction::none) return converted(losses, dtype);
  return converted(reduction == Reduction::mean ? mean(losses) : sum(losses), dtype);
}

/// Broadcasting (N, 1) against (N,) would give a loss that trains the wrong thing.
void check_target(const Tensor& x, const Tensor& target, const Shape& expected) {
  if (target.shape() != expected) {
    fail(ErrorCode::shape, "x is {}, so a target of {} must be {}, but it is {}", x.shape(),
         target.dtype(), expected, target.shape());
  }
}

/// What cannot happen costs nothing, even if its surprise is infinite.
Tensor expected_cost(const Tensor& probability, const Tensor& surprise) {
  return probability * where((probability == 0) & isinf(surprise), 0, surprise);
}

Tensor define_mse(const Tensor& x, const Tensor& target, const std::string& reduction) {
  check_target(x, target, x.shape());
  return reduced(square(widened(x) - target), reduction_named(reduction), result_type(x, target));
}

Tensor define_binary(const Tensor& x, const Tensor& target, const Tensor& weight,
                     const Tensor& pos_weight, const std::string& reduction) {
  check_target(x, target, x.shape());
  const Tensor logits = widened(x);
  const auto weighted = [&](const Tensor& losses, const Tensor& factors) {
    if (!factors.defined()) return losses;
    return losses * broadcast_to(converted(factors, logits.dtype()), x.shape());
  };
  const Tensor chance = converted(target, logits.dtype());
  const Tensor losses = expected_cost(weighted(chance, pos_weight), softplus(-logits)) +
                        expected_cost(1 - chance, softplus(logits));
  return reduced(weighted(losses, weight), reduction_named(reduction), x.dtype());
}

/// The logits of a cross-entropy, as logarithms of probabilities.
class Classes {
 public:
  Classes(const Tensor& x, const Tensor& weight) : axis_(x.ndim() == 1 ? 0 : 1) {
    if (x.ndim() == 0) fail(ErrorCode::shape, "x is (), but must be (C,) or (N, C, ...)");
    logs_ = log_softmax(widened(x), axis_);
    if (!weight.defined()) return;
    if (weight.shape() != Shape{count()}) {
      fail(ErrorCode::shape, "x is {}, which has {} classes, but the weight is {}", x.shape(),
           count(), weight.shape());
    }
    Shape column = x.shape();
    std::ranges::fill(column, 1);
    column[axis_] = count();
    weight_ = reshape(converted(weight, logs_.dtype()), column);
  }

  [[nodiscard]] std::int64_t count() const { return logs_.size(axis_); }
  /// That of the logits without the classes.
  [[nodiscard]] Shape places() const { return reduced_shape(logs_.shape(), axis_, false); }

  [[nodiscard]] Tensor losses_of_chances(const Tensor& chances) const {
    const Tensor own = converted(chances, logs_.dtype());
    return sum(expected_cost(weight_.defined() ? own * weight_ : own, -logs_), axis_);
  }

  /// The losses, and the weights by whose sum their mean is divided.
  [[nodiscard]] std::pair<Tensor, Tensor> losses_of_indices(const Tensor& target,
                                                            std::int64_t ignore_index,
                                                            double smoothing) const {
    const Tensor given = converted(target, DType::int64);
    const Tensor counts = given != ignore_index;
    // Unsigned, a negative index is out of range and does not count from the end.
    const Tensor indices = expand_dims(astype(where(counts, given, 0), DType::uint64), axis_);
    const Tensor weights = weight_.defined() ? where(counts, picked(weight_, indices), 0)
                                             : astype(counts, logs_.dtype());
    // What an ignored row holds must not reach the weight's gradient.
    const Tensor logs =
        weight_.requires_grad() ? where(expand_dims(counts, axis_), logs_, 0) : logs_;
    Tensor losses = -picked(logs, indices);
    if (smoothing != 0) {
      const Tensor even = mean(weight_.defined() ? expected_cost(weight_, logs) : logs, axis_);
      losses = expected_cost(weights * (1 - smoothing), losses) - even * smoothing;
    } else if (weight_.defined()) {
      losses = expected_cost(weights, losses);
    }
    return {where(counts, losses, 0), weights};
  }

 private:
  [[nodiscard]] Tensor picked(const Tensor& values, const Tensor& indices) const {
    try {
      return squeeze(take_along_axis(values, indices, axis_), axis_);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_range) throw;
      fail(ErrorCode::out_of_range,
           "a target is neither ignore_index nor one of the {} classes, which count from 0",
           count());
    }
  }

  std::int64_t axis_;
  Tensor logs_;
  Tensor weight_;
};

Tensor define_cross_entropy(const Tensor& x, const Tensor& target, const Tensor& weight,
                            std::int64_t ignore_index, const std::string& name, double smoothing) {
  const Reduction reduction = reduction_named(name);
  if (!(smoothing >= 0 && smoothing <= 1)) {
    fail(ErrorCode::invalid_argument, "\"label_smoothing\" is {}, but must be from 0 to 1",
         smoothing);
  }
  const Classes classes(x, weight);
  if (is_floating(target.dtype())) {
    check_target(x, target, x.shape());
    const double even = smoothing / static_cast<double>(classes.count());
    const Tensor chances = smoothing == 0 ? target : widened(target) * (1 - smoothing) + even;
    return reduced(classes.losses_of_chances(chances), reduction, x.dtype());
  }
  check_target(x, target, classes.places());
  const auto [losses, weights] = classes.losses_of_indices(target, ignore_index, smoothing);
  if (reduction == Reduction::mean) return converted(sum(losses) / sum(weights), x.dtype());
  return reduced(losses, reduction, x.dtype());
}

}  // namespace

void register_losses(Registry& registry) {
  registry.op("mse_loss", "The squared differences of two tensors of one shape.")
      .input("x")
      .input("target")
      .attribute<std::string>("reduction", "mean")
      .dtypes(dtypes::floating)
      .define(define_mse)
      .sample({.shapes = {{3, 4}, {3, 4}}})
      .sample({.shapes = {{5}, {5}}, .attributes = {{"reduction", "none"}}});

  registry.op("cross_entropy", "The cross-entropy of logits with class indices or probabilities.")
      .input("x")
      .input("target", real_dtypes)
      .optional_input("weight", dtypes::floating)
      .attribute("ignore_index", -100)
      .attribute<std::string>("reduction", "mean")
      .attribute("label_smoothing", 0.0)
      .dtypes(dtypes::floating)
      .define(define_cross_entropy)
      .sample({.shapes = {{5, 4}, {5}}, .ranges = {{-2, 2}, {0, 3}}})
      .sample({.shapes = {{2, 4, 3}, {2, 3}},
               .attributes = {{"ignore_index", 1}, {"reduction", "none"}, {"label_smoothing", 0.2}},
               .ranges = {{-2, 2}, {0, 3}}});

  registry
      .op("binary_cross_entropy_with_logits", "The cross-entropy of sigmoid(x) with probabilities.")
      .input("x")
      .input("target")
      .optional_input("weight")
      .optional_input("pos_weight")
      .attribute<std::string>("reduction", "mean")
      .dtypes(dtypes::floating)
      .define(define_binary)
      .sample({.shapes = {{3, 4}, {3, 4}}, .ranges = {{-4, 4}, {0, 1}}})
      .sample({.shapes = {{3, 4}, {3, 4}, {3, 1}, {4}},
               .attributes = {{"reduction", "sum"}},
               .low = 0.1,
               .high = 0.9});
}

}  // namespace tenon::ops
