// Whole programs, as fused graphs make them: many steps, shared values and several outputs.
#include <array>
#include <deque>

#include "cpu/fixture.hpp"
#include "engine/elementwise.hpp"
#include "kernels/reductions.hpp"

namespace tenon::test {
namespace {

constexpr int mix(int a, int b) { return (3 * a + b) % 101; }

TenonError* mix_tile(void* /*state*/, const void* const* inputs, void* output, std::size_t count,
                     const TenonValue* /*attributes*/) {
  for (std::size_t i = 0; i < count; ++i) {
    static_cast<int*>(output)[i] =
        mix(static_cast<const int*>(inputs[0])[i], static_cast<const int*>(inputs[1])[i]);
  }
  return nullptr;
}

/// A random program over int32 inputs, and what each of its values should be.
class Program : public testing::Test, protected Draws {
 protected:
  void add_input(const Tensor& x, const Shape& sizes) {
    inputs.push_back(x);
    expected.push_back(broadcast_to(x, sizes).to_vector<int>());
  }

  void add_step(const TenonKernel* function, DType dtype, int a, int b) {
    const auto& pair = operands.emplace_back(std::array{a, b});
    steps.push_back(
        {function, nullptr, pair.data(), function ? 2 : 1, static_cast<int>(dtype), nullptr});
    std::vector<int> values = expected[a];
    if (function) std::ranges::transform(values, expected[b], values.begin(), mix);
    expected.push_back(values);
  }

  /// Returns the int32 values that steps made.
  std::vector<int> add_steps(std::int64_t count) {
    std::vector<int> usable(inputs.size());
    std::iota(usable.begin(), usable.end(), 0);
    const auto pick = [&] { return usable[below(std::ssize(usable))]; };
    for (; count > 0; --count) {
      if (below(4) == 0) {
        add_step(nullptr, DType::float64, pick(), 0);
        add_step(nullptr, DType::int32, static_cast<int>(expected.size()) - 1, 0);
      } else {
        add_step(&kernel, DType::int32, pick(), pick());
      }
      usable.push_back(static_cast<int>(expected.size()) - 1);
    }
    return {usable.begin() + std::ssize(inputs), usable.end()};
  }

  /// Starts afresh with inputs that broadcast to `sizes`, of which the first has that shape.
  void add_inputs(const Shape& sizes, std::int64_t count) {
    inputs.clear();
    steps.clear();
    expected.clear();
    add_input(tensor(runtime, sizes, DType::int32), sizes);
    while (--count > 0) add_input(broadcastable(runtime, sizes, DType::int32), sizes);
  }

  Runtime runtime;
  TenonKernel kernel{
      sizeof(TenonKernel), "mix", "cpu", 0, 0, 0, nullptr, nullptr, mix_tile, 0, nullptr, 0};
  std::vector<Tensor> inputs;
  std::vector<TenonStep> steps;
  std::deque<std::array<int, 2>> operands;
  std::vector<std::vector<int>> expected;
};

TEST_F(Program, WritesEveryOutputAsIfItHadReadAllInputsFirst) {
  for (int trial = 0; trial < 150; ++trial) {
    // The last is as large as a compiled function makes them.
    const bool is_largest = trial == 149;
    const Shape sizes = is_largest ? Shape{3, 700} : shape(trial % 20 == 0 ? 40'000 : 2'000);
    add_inputs(sizes, is_largest ? 32 : 1 + below(7));
    const std::vector<int> made = add_steps(is_largest ? 900 : 1 + below(20));

    std::vector<Tensor> outputs(is_largest ? 32 : 1 + below(3));
    std::vector<int> values;
    for (Tensor& output : outputs) {
      output = tensor(runtime, sizes, DType::int32);
      values.push_back(below(2) == 0 ? made.back() : made[below(std::ssize(made))]);
    }
    if (below(2) == 0) outputs[below(std::ssize(outputs))] = inputs.front();

    const auto raw_inputs = detail::handles(inputs);
    const auto raw_outputs = detail::handles(outputs);
    check(cpu::run_program(
        cpu::best_target(),
        {sizeof(TenonProgram), raw_inputs.data(), inputs.size(), steps.data(), steps.size(),
         raw_outputs.data(), values.data(), values.size(), nullptr}));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_TRUE(outputs[i].to_vector<int>() == expected[values[i]]) << "trial " << trial;
    }
  }
}

TEST_F(Program, GivesAReductionItsTerms) {
  int fused = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const Shape sizes = shape(30'000);
    add_inputs(sizes, 1 + below(4));
    const int value = add_steps(1 + below(6)).back();
    const Tensor terms = reshape(runtime.asarray(expected[value]), sizes);
    Shape axes;
    std::bitset<max_rank> named;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      named[axis] = below(2) == 0;
      if (named[axis]) axes.push_back(static_cast<std::int64_t>(axis));
    }
    const Tensor totals = sum(terms, axes);
    const Tensor output = tensor(runtime, totals.shape(), DType::int64);

    TenonTensor without_elements = *terms.raw();
    without_elements.data = nullptr;
    TenonTensor* const input = &without_elements;
    const auto raw_inputs = detail::handles(inputs);
    const TenonProgram program{sizeof(TenonProgram),
                               raw_inputs.data(),
                               inputs.size(),
                               steps.data(),
                               steps.size(),
                               &input,
                               &value,
                               1,
                               nullptr};
    const cpu::Target target = cpu::best_target();
    if (!cpu::reduce(target, {*input, *output.raw(), named, DType::int64, &program},
                     cpu::sum_reducer(target, DType::int64))) {
      continue;
    }
    ++fused;
    ASSERT_TRUE(output.to_vector<int>() == totals.to_vector<int>()) << "trial " << trial;
  }
  EXPECT_GT(fused, 50);
}

}  // namespace
}  // namespace tenon::test
