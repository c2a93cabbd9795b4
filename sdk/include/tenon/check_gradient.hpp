// Checks gradients against central differences. <tenon/tenon.hpp> does not include it.
#pragma once

#include <tenon/tenon.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <tenon/gradient.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/runtime.hpp>
#include <vector>

namespace tenon {

/// What is left out suits the least precise of the inputs and outputs. Prefer float64 and
/// complex128, for which each is 1e-6: differences in float32 confirm only two or three digits.
struct CheckGradientOptions {
  /// With 2, the gradient of the gradient is checked too.
  int order = 1;
  /// An element x moves by step * max(1, |x|) each way.
  std::optional<double> step{};
  /// A derivative passes if it is within atol + rtol * |difference quotient|.
  std::optional<double> rtol{};
  std::optional<double> atol{};
};

namespace detail {

/// Compares the whole Jacobian. Tensors are taken as lists of real numbers, called parts: one for
/// each element, or two for a complex one.
class GradientChecker {
 public:
  using Tensors = std::vector<Tensor>;
  using Function = std::function<Tensors(const Tensors&)>;

  GradientChecker(Function function, const Tensors& inputs, const CheckGradientOptions& options)
      : function_(std::move(function)), options_(options) {
    for (const Tensor& input : inputs) {
      input_names_.push_back("input " + std::to_string(inputs_.size()));
      inputs_.push_back(input.defined() ? clone(input.detach()) : input);
      if (varies(input)) inputs_.back().set_requires_grad(true);
    }
    if (varying(inputs_).empty()) {
      throw Error(ErrorCode::invalid_argument, "check_gradient: no input is floating or complex");
    }
    outputs_ = function_(inputs_);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      output_names_.push_back("output " + std::to_string(i));
    }
  }

  void run() const {
    const double fitting = default_step();
    const double step = options_.step.value_or(fitting);
    const Jacobian claimed = jacobian();
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const std::size_t count = parts_of(inputs_[input]).size();
      for (std::size_t part = 0; part < count; ++part) {
        const std::vector<Parts> measured = quotients(input, part, step);
        for (const Row& row : claimed) {
          const double quotient = measured[row.output].at(row.part);
          const double derivative = row.by_input[input].at(part);
          const double allowed = options_.atol.value_or(fitting) +
                                 (options_.rtol.value_or(fitting) * std::abs(quotient));
          if (std::isfinite(quotient) && std::abs(derivative - quotient) <= allowed) continue;
          fail(row, input, part, quotient);
        }
      }
    }
  }

  /// The checker of the backward pass, as a function of the inputs and of the outputs' gradients.
  [[nodiscard]] GradientChecker of_backward() const {
    Tensors arguments = inputs_;
    std::vector<std::string> names = input_names_;
    std::vector<std::string> results;
    std::vector<std::size_t> recorded;
    double phase = 0;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (!outputs_[i].requires_grad()) continue;
      // Weights that are all different and far from zero let no two faults cancel.
      Parts weights = parts_of(outputs_[i]);
      for (double& weight : weights) weight = 1 + (std::sin(++phase) / 2);
      recorded.push_back(i);
      arguments.push_back(with_parts(outputs_[i], weights));
      names.push_back("the gradient given for " + output_names_[i]);
      for (std::size_t j = 0; j < inputs_.size(); ++j) {
        if (!varies(inputs_[j])) continue;
        results.push_back("the gradient of " + output_names_[i] + " by " + input_names_[j]);
      }
    }
    const auto backward = [forward = function_, recorded](const Tensors& all) {
      const Tensors inputs(all.begin(), all.end() - std::ssize(recorded));
      const Tensors outputs = forward(inputs);
      Tensors gradients;
      for (std::size_t i = 0; i < recorded.size(); ++i) {
        const Tensors some = grad(outputs[recorded[i]], varying(inputs),
                                  {.gradient = all[inputs.size() + i], .create_graph = true});
        gradients.insert(gradients.end(), some.begin(), some.end());
      }
      return gradients;
    };
    GradientChecker next(backward, arguments, options_);
    next.input_names_ = std::move(names);
    next.output_names_ = std::move(results);
    return next;
  }

 private:
  using Parts = std::vector<double>;
  /// What the backward pass gives for one part of one output.
  struct Row {
    std::size_t output;
    std::size_t part;
    std::vector<Parts> by_input{};
  };
  using Jacobian = std::vector<Row>;

  static bool varies(const Tensor& x) { return x.defined() && dtypes::inexact.contains(x.dtype()); }
  static bool is_complex(const Tensor& x) { return dtypes::complex.contains(x.dtype()); }
  static TenonDType widest(const Tensor& x) {
    return is_complex(x) ? TENON_COMPLEX128 : TENON_FLOAT64;
  }

  static Tensors varying(Tensors tensors) {
    std::erase_if(tensors, [](const Tensor& x) { return !varies(x); });
    return tensors;
  }

  static Parts parts_of(const Tensor& x) {
    if (!varies(x)) return {};
    Parts parts(static_cast<std::size_t>(x.size()) * (is_complex(x) ? 2 : 1));
    check(tenon_tensor_read(x.raw(), widest(x), parts.data()));
    return parts;
  }

  static Tensor with_parts(const Tensor& like, const Parts& parts) {
    Tensor x = like.runtime().empty(like.shape(), like.dtype(), like.device());
    check(tenon_tensor_write(x.raw(), widest(x), parts.data()));
    return x;
  }

  /// Near the cube root of the precision, where the errors of rounding and truncation balance.
  [[nodiscard]] double default_step() const {
    double step = 1e-6;
    for (const Tensors* tensors : {&inputs_, &outputs_}) {
      for (const Tensor& x : varying(*tensors)) {
        if (real_dtype(x.dtype()) == DType::float32) step = std::max(step, 4e-3);
        if (size_of(x.dtype()) == 2) step = 0.125;
      }
    }
    return step;
  }

  [[nodiscard]] Jacobian jacobian() const {
    Jacobian rows;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const std::size_t count = parts_of(outputs_[i]).size();
      for (std::size_t part = 0; part < count; ++part) {
        Parts unit(count);
        unit[part] = 1;
        rows.push_back({i, part, pull_back(outputs_[i], with_parts(outputs_[i], unit))});
      }
    }
    return rows;
  }

  [[nodiscard]] std::vector<Parts> pull_back(const Tensor& output, const Tensor& gradient) const {
    const Tensors gradients =
        output.requires_grad()
            ? grad(output, varying(inputs_), {.gradient = gradient, .retain_graph = true})
            : Tensors();
    std::vector<Parts> by_input;
    auto next = gradients.begin();
    for (const Tensor& input : inputs_) {
      const bool flows = varies(input) && !gradients.empty();
      by_input.push_back(flows ? parts_of(*next++) : Parts(parts_of(input).size()));
    }
    return by_input;
  }

  /// The central differences of all outputs by one part of one input.
  [[nodiscard]] std::vector<Parts> quotients(std::size_t input, std::size_t part,
                                             double step) const {
    const auto evaluate = [&](double direction) {
      Parts parts = parts_of(inputs_[input]);
      parts[part] += direction * step * std::max(1.0, std::abs(parts[part]));
      Tensors moved = inputs_;
      moved[input] = with_parts(inputs_[input], parts);
      moved[input].set_requires_grad(true);
      std::vector<Parts> values;
      for (const Tensor& output : function_(moved)) values.push_back(parts_of(output));
      // The dtype has rounded the step.
      return std::pair(parts_of(moved[input])[part], values);
    };
    auto [high, slopes] = evaluate(1);
    const auto [low, below] = evaluate(-1);
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      for (std::size_t j = 0; j < slopes[i].size(); ++j) {
        slopes[i][j] = (slopes[i][j] - below.at(i).at(j)) / (high - low);
      }
    }
    return slopes;
  }

  /// As in "the real part of element (0, 2) of input 1".
  static std::string describe(const Tensor& x, std::size_t part, const std::string& name) {
    auto rest = static_cast<std::int64_t>(is_complex(x) ? part / 2 : part);
    Shape index = x.shape();
    for (std::size_t axis = index.size(); axis-- > 0;) {
      rest /= std::exchange(index[axis], rest % index[axis]);
    }
    std::string element = index.empty() ? name : "element " + to_string(index) + " of " + name;
    if (!is_complex(x)) return element;
    return (part % 2 == 0 ? "the real part of " : "the imaginary part of ") + element;
  }

  [[noreturn]] void fail(const Row& row, std::size_t input, std::size_t part,
                         double quotient) const {
    const Tensor& output = outputs_[row.output];
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text.precision(9);
    text << "check_gradient: the derivative of "
         << describe(output, row.part, output_names_[row.output]) << " by "
         << describe(inputs_[input], part, input_names_[input]) << ", at "
         << parts_of(inputs_[input])[part] << ", is " << row.by_input[input][part]
         << ", but central differences give " << quotient;
    if (!output.requires_grad()) text << "; no gradient flows through that result";
    throw Error(ErrorCode::gradient, text.str());
  }

  Function function_;
  CheckGradientOptions options_;
  Tensors inputs_;
  Tensors outputs_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
};

}  // namespace detail

/// Throws an Error with ErrorCode::gradient unless `grad` agrees with central differences, for
/// every element of every floating or complex input and output. `function` takes a
/// `const std::vector<Tensor>&` and returns a Tensor or a std::vector of them. It gets row-major
/// copies of `inputs`, and runs twice for each of their elements, so keep them small. An output
/// that needs no gradient counts as constant.
template <class Function>
void check_gradient(const Function& function, const std::vector<Tensor>& inputs,
                    const CheckGradientOptions& options = {}) {
  if (options.order != 1 && options.order != 2) {
    throw Error(ErrorCode::invalid_argument,
                "check_gradient: the order is " + std::to_string(options.order) + ", not 1 or 2");
  }
  if (options.step && !(*options.step > 0)) {
    throw Error(ErrorCode::invalid_argument, "check_gradient: the step must be positive");
  }
  const GradScope recording;
  const detail::GradientChecker first(
      [&](const std::vector<Tensor>& x) { return std::vector<Tensor>{function(x)}; }, inputs,
      options);
  first.run();
  if (options.order == 2) first.of_backward().run();
}

}  // namespace tenon
