// Random chains of a device's steps, whose results do not depend on how an engine rounds.
#include "recipe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>
#include <tenon/ops/conversion.hpp>

namespace tenon::cli {
namespace {

constexpr std::size_t most_outputs = 12;

Tensor number_like(const Tensor& x) { return x.runtime().asarray({2}, x.dtype(), Cpu{})[0]; }

Tensor carry_out(const Recipe::Step& step, const Tensors& values) {
  Tensors operands;
  for (const std::size_t operand : step.operands) operands.push_back(values[operand]);
  if (step.op == nullptr) return astype(operands.front(), step.dtype);
  return call(step.op->name, operands, step.op->samples.front().attributes).front();
}

bool survives(const Values& values, DType narrow) {
  return !first_difference(converted(converted(values, narrow), values.dtype), values,
                           {Tolerance{}});
}

/// Whether an op does no more than arithmetic that is exact on short numbers, as `add` does and
/// `pow` does not. Only then are its whole results whole on every device.
bool is_exact(const Place& host, const Op& op, DType dtype) {
  if (!dtypes::inexact.contains(dtype)) return true;
  Case call = declared_case(op, 0, dtype);
  for (std::uint64_t seed = 0; Values & input : call.inputs) {
    if (input.dtype == dtype)
      input = converted(random_values(DType::int8, {32}, 1, 7, ++seed), dtype);
    else
      input = cycled(input, {32});
  }
  const auto in_sixteenths = [&](Tensors inputs) {
    for (Tensor& input : inputs) {
      if (input.dtype() == dtype) input = tenon::call("multiply", {input, 0.25}).front();
    }
    return tenon::call("multiply", {call_of(op, call)(inputs).front(), 16});
  };
  const std::optional<Outputs> results = try_outputs_of(in_sixteenths, host, call.inputs);
  return results && survives(results->front(), DType::int8);
}

class RecipeBuilder {
 public:
  RecipeBuilder(const Subject& subject, const Device& device, const std::vector<DType>& palette,
                std::size_t length)
      : host_{subject.runtime, Cpu{}},
        palette_(palette),
        bits_((length * 64) + static_cast<int>(palette.front()) + palette.size()) {
    for (const Op& op : subject.all_ops) {
      for (const DType dtype : palette) {
        if (op.effects || op.samples.empty() ||
            !op.dtypes_of(device, &OpKernel::is_step).contains(dtype))
          continue;
        (is_exact(host_, op, dtype) ? exact_ : rounding_).emplace_back(&op, dtype);
      }
    }
    for (const Shape& shape : {Shape{5, 67}, Shape{5, 67}, Shape{67}, Shape{5, 1}}) {
      const DType dtype = recipe_.inputs.empty() ? palette.front() : pick(palette);
      recipe_.inputs.push_back(
          converted(random_values(DType::int8, shape,
                                  dtypes::unsigned_integer.contains(dtype) ? 0 : -3, 3, bits_()),
                    dtype));
    }
    recipe_.inputs.push_back(random_values(palette.front(), {5, 67}, 0, 3, bits_()));
    for (const Values& input : recipe_.inputs)
      values_.push_back(Guarded(host_, input, Layout::contiguous).tensor());
    values_.push_back(number_like(values_.front()));
  }

  Recipe build(std::size_t length) && {
    for (std::size_t tries = 0; recipe_.steps.size() < length && tries < 20 * length; ++tries) {
      const bool may_end = recipe_.outputs.size() < most_outputs / 2 && !rounding_.empty();
      if (may_end && (exact_.empty() || bits_() % length < most_outputs / 2)) {
        add_call(pick(rounding_), false);
      } else if (!exact_.empty()) {
        add_call(pick(exact_), true);
      }
    }
    add_roundings();
    // The last value, and others that later steps have read.
    for (std::size_t i = chain_.size(); i-- > 1 && recipe_.outputs.size() < most_outputs;
         i -= i * 2 / 3) {
      recipe_.outputs.push_back(chain_[i]);
    }
    return std::move(recipe_);
  }

 private:
  using Choice = std::pair<const Op*, DType>;
  static constexpr std::size_t fractions = 4;
  static constexpr std::size_t number = 5;

  template <class T>
  T pick(const std::vector<T>& all) {
    return all[bits_() % all.size()];
  }

  std::size_t add(Recipe::Step step) {
    values_.push_back(carry_out(step, values_));
    recipe_.steps.push_back(std::move(step));
    return values_.size() - 1;
  }

  std::size_t as(DType dtype, std::size_t value) {
    return values_[value].dtype() == dtype ? value : add({nullptr, dtype, {value}});
  }

  [[nodiscard]] bool has(DType dtype) const { return std::ranges::count(palette_, dtype) != 0; }

  /// Gives the step's value, unless the op refuses the call or leaves the palette.
  std::optional<std::size_t> try_call(const Op& op, DType dtype) {
    Recipe::Step step{&op, dtype, {}};
    for (const OpSample::Input& input : op.samples.front().inputs) {
      const DType wanted = input.dtype.value_or(dtype);
      const std::size_t other =
          bits_() % 2 == 0 ? pick(chain_) : pick<std::size_t>({0, 1, 2, 3, number});
      if (!has(wanted)) return {};
      step.operands.push_back(as(wanted, step.operands.empty() ? chain_.back() : other));
    }
    try {
      const std::size_t value = add(std::move(step));
      const DType result = values_[value].dtype();
      if (result == dtype || (result == DType::bool_ && has(result))) return value;
    } catch (const Error&) {
      return {};
    }
    return {};
  }

  void add_call(const Choice& choice, bool is_read_later) {
    const std::size_t before = values_.size();
    const std::optional<std::size_t> value = try_call(*choice.first, choice.second);
    if (value && !is_read_later) return recipe_.outputs.push_back(*value);
    if (value && can_be_read(before)) {
      chain_.push_back(*value);
      if (!recipe_.early && values_.back().dtype() == palette_.front()) recipe_.early = value;
      return;
    }
    recipe_.steps.resize(recipe_.steps.size() - (values_.size() - before));
    values_.resize(before);
  }

  /// The values from `first` on must be small, and the last must still tell its elements apart.
  [[nodiscard]] bool can_be_read(std::size_t first) const {
    const Values last = read_values(values_.back());
    return first_difference(last, with_equal_rows(last)) &&
           std::ranges::all_of(std::span(values_).subspan(first), [](const Tensor& value) {
             const Values own = read_values(value);
             return magnitude(own) < 100 && survives(own, DType::int8);
           });
  }

  /// An engine that skips a cast between two others keeps digits that should be gone.
  void add_roundings() {
    for (const DType dtype : std::span(palette_).subspan(1)) {
      if (!dtypes::floating.contains(dtype)) continue;
      recipe_.outputs.push_back(as(palette_.front(), as(dtype, fractions)));
    }
  }

  Place host_;
  const std::vector<DType>& palette_;
  std::mt19937_64 bits_;
  std::vector<Choice> exact_;
  std::vector<Choice> rounding_;
  Recipe recipe_;
  Tensors values_;
  /// The values of the whole shape that steps may read.
  std::vector<std::size_t> chain_{0};
};

}  // namespace

Tensors Recipe::apply(Tensors values) const {
  values.push_back(number_like(values.front()));
  for (const Step& step : steps) values.push_back(carry_out(step, values));
  return values;
}

std::string Recipe::text() const {
  constexpr std::size_t most_shown = 12;
  std::string text =
      fmt::format("{} steps, with the outputs %{}", steps.size(), fmt::join(outputs, ", %"));
  for (std::size_t i = 0; i < std::min(steps.size(), most_shown); ++i) {
    text += fmt::format("; %{} = {}(%{})", inputs.size() + 1 + i,
                        steps[i].op != nullptr ? steps[i].op->name : to_string(steps[i].dtype),
                        fmt::join(steps[i].operands, ", %"));
  }
  return steps.size() > most_shown ? text + "; ..." : text;
}

Recipe draw_recipe(const Subject& subject, const Device& device, const std::vector<DType>& palette,
                   std::size_t length) {
  return RecipeBuilder(subject, device, palette, length).build(length);
}

}  // namespace tenon::cli
