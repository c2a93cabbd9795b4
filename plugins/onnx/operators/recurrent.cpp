// Recurrent layers. Their weights are first put in the order of Tenon's gates.
#include <algorithm>

#include "operators/activations.hpp"
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

enum class Cell : std::uint8_t { plain, gru, lstm };

/// Along axis 1, where a bias has the input's gates and then the state's.
template <Cell cell, std::size_t input>
Tensor reordered(const Call& c) {
  const Tensor x = c[input];
  const Integers order = cell == Cell::gru ? Integers{1, 0, 2} : Integers{0, 2, 3, 1};
  const Tensor gates = reshape(x, joined({x.size(0), x.ndim() == 2 ? 2 : 1, order.size(), -1}));
  return reshape(take(gates, c.constant(order), 2), x.shape());
}

/// One direction of a layer, with x as (steps, N, inputs).
class Direction {
 public:
  Direction(const Call& call, Cell cell, std::int64_t index, bool reverse)
      : call_(call), cell_(cell), index_(index), x_(steps_first(0)), options_{.reverse = reverse} {
    if (call.has(3)) {
      const std::int64_t rows = call[1].size(1);
      options_.bias_ih = call[3][index][{0, rows}];
      options_.bias_hh = call[3][index][Slice{rows}];
    }
    if (call.has(5)) options_.hidden = steps_first(5)[index];
    if (call.has(6)) options_.cell = steps_first(6)[index];
  }

  [[nodiscard]] RecurrentResult run() const {
    const bool is_usual = !call_.has(4) && !call_.has(7) && call_.find("clip") == nullptr &&
                          !call_.flag("input_forget") &&
                          std::ranges::equal(activation_names(index_), default_activations());
    if (is_usual && cell_ == Cell::lstm) return lstm(x_, own(1), own(2), options_);
    if (is_usual && cell_ == Cell::gru && call_.flag("linear_before_reset"))
      return gru(x_, own(1), own(2), options_);
    return unrolled();
  }

 private:
  using Activation = std::function<Tensor(const Tensor&)>;

  [[nodiscard]] Tensor own(std::size_t input) const { return call_[input][index_]; }
  [[nodiscard]] Tensor steps_first(std::size_t input) const {
    return call_.flag("layout") ? moveaxis(call_[input], 0, 1) : call_[input];
  }

  [[nodiscard]] std::vector<Text> default_activations() const {
    if (cell_ == Cell::plain) return {"Tanh"};
    return cell_ == Cell::gru ? std::vector<Text>{"Sigmoid", "Tanh"}
                              : std::vector<Text>{"Sigmoid", "Tanh", "Tanh"};
  }

  [[nodiscard]] std::vector<Text> activation_names(std::int64_t direction) const {
    std::vector<Text> names = default_activations();
    const AttributeMessage* const given = call_.find("activations");
    if (given == nullptr) return names;
    require(std::ssize(given->texts) >= (direction + 1) * std::ssize(names),
            "it has too few activations");
    std::copy_n(given->texts.begin() + (direction * std::ssize(names)), names.size(),
                names.begin());
    return names;
  }

  [[nodiscard]] std::vector<Activation> activations() const {
    const auto numbers = [&](Text name) {
      return call_.find(name) != nullptr ? std::span<const double>(call_.find(name)->reals)
                                         : std::span<const double>();
    };
    std::span alphas = numbers("activation_alpha");
    std::span betas = numbers("activation_beta");
    std::vector<Activation> functions;
    for (std::int64_t direction = 0; direction <= index_; ++direction) {
      functions.clear();
      for (const Text name : activation_names(direction))
        functions.push_back(named_activation(name, alphas, betas));
    }
    return functions;
  }

  /// The states after one step, from the input's terms.
  [[nodiscard]] RecurrentResult step(const Tensor& terms, const RecurrentResult& last,
                                     const std::vector<Activation>& f) const {
    const std::int64_t size = last.hidden.size(1);
    const auto gate = [&](const Tensor& all, std::int64_t k) {
      return slice(all, -1, {k * size, (k + 1) * size});
    };
    const auto apply = [&](std::size_t k, const Tensor& x) {
      return f[k](call_.find("clip") != nullptr ? clip(x, -call_.real("clip"), call_.real("clip"))
                                                : x);
    };
    const Tensor recurrent = linear(last.hidden, own(2), options_.bias_hh);
    const Tensor sums = terms + recurrent;
    if (cell_ == Cell::plain) return {{}, apply(0, sums)};
    if (cell_ == Cell::gru) {
      const Tensor reset = apply(0, gate(sums, 0));
      const Tensor update = apply(0, gate(sums, 1));
      const Tensor bias = options_.bias_hh.defined() ? gate(options_.bias_hh, 2) : Tensor();
      const Tensor seen = call_.flag("linear_before_reset")
                              ? reset * gate(recurrent, 2)
                              : linear(reset * last.hidden, own(2)[Slice{2 * size}], bias);
      return {{}, (1 - update) * apply(1, gate(terms, 2) + seen) + update * last.hidden};
    }
    // The peepholes keep ONNX's order: input, output, forget.
    const auto peeping = [&](std::int64_t k, std::int64_t hole, const Tensor& cell) {
      return apply(0, call_.has(7) ? gate(sums, k) + gate(own(7), hole) * cell : gate(sums, k));
    };
    const Tensor input = peeping(0, 0, last.cell);
    const Tensor forget = call_.flag("input_forget") ? 1 - input : peeping(1, 2, last.cell);
    const Tensor cell = forget * last.cell + input * apply(1, gate(sums, 2));
    return {{}, peeping(3, 1, cell) * f[2](cell), cell};
  }

  /// Past its length, a sample keeps its states and gives zeros.
  [[nodiscard]] RecurrentResult unrolled() const {
    const Tensor zeros = call_.full({x_.size(1), own(2).size(1)}, 0, x_.dtype());
    RecurrentResult result{{},
                           options_.hidden.defined() ? options_.hidden : zeros,
                           options_.cell.defined() ? options_.cell : zeros};
    const std::vector<Activation> functions = activations();
    checked_length(x_.size(0));
    std::vector<Tensor> outputs = unstack(linear(x_, own(1), options_.bias_ih));
    for (std::int64_t turn = 0; turn < x_.size(0); ++turn) {
      const std::int64_t time = options_.reverse ? x_.size(0) - 1 - turn : turn;
      const RecurrentResult next = step(outputs[time], result, functions);
      const auto if_inside = [&](const Tensor& inside, const Operand& outside) {
        return call_.has(4) ? where(expand_dims(call_[4], 1) > time, inside, outside) : inside;
      };
      outputs[time] = if_inside(next.hidden, 0);
      result.hidden = if_inside(next.hidden, result.hidden);
      if (next.cell.defined()) result.cell = if_inside(next.cell, result.cell);
    }
    result.output =
        outputs.empty() ? call_.full(joined({0, zeros.shape()}), 0, x_.dtype()) : stack(outputs);
    return result;
  }

  const Call& call_;
  Cell cell_;
  std::int64_t index_;
  Tensor x_;
  RecurrentOptions options_;
};

template <Cell cell>
Items recurrent_layer(const Call& c) {
  const std::size_t direction = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const RecurrentResult first = Direction(c, cell, 0, direction == 1).run();
  const RecurrentResult second =
      direction == 2 ? Direction(c, cell, 1, true).run() : RecurrentResult();
  const bool is_batch_first = c.flag("layout");
  const auto both = [&](Tensor RecurrentResult::* part) {
    const Tensor stacked =
        direction == 2 ? stack({first.*part, second.*part}, -3) : expand_dims(first.*part, -3);
    return is_batch_first ? moveaxis(stacked, -2, 0) : stacked;
  };
  Items outputs{both(&RecurrentResult::output), both(&RecurrentResult::hidden)};
  if (cell == Cell::lstm) outputs.emplace_back(both(&RecurrentResult::cell));
  return outputs;
}

template <Cell cell>
Operator with_reordered_weights() {
  return {.preparations = {{1, {}, function_of(reordered<cell, 1>)},
                           {2, {}, function_of(reordered<cell, 2>)},
                           {3, {}, function_of(reordered<cell, 3>)}}};
}

}  // namespace

void add_recurrent(Table& table) {
  table.add("GRU", recurrent_layer<Cell::gru>, with_reordered_weights<Cell::gru>());
  table.add("LSTM", recurrent_layer<Cell::lstm>, with_reordered_weights<Cell::lstm>());
  table.add("RNN", recurrent_layer<Cell::plain>);
}

}  // namespace tenon::onnx
