// Binding a graph to layouts, and placing its tensors.
#include "graph/plan/schedule.hpp"

#include "stages.hpp"

namespace tenon::graph {
namespace {

class Schedules : public Passes {
 protected:
  Schedules() {
    add_plugin(runtime, "copier", [](Registry& registry) {
      registry.op("copier.same", "").input("x").shape([](const TensorSpec& x) { return x; });
      auto kernel = detail::sized<TenonKernel>();
      kernel.op = "copier.same";
      kernel.device_type = "cpu";
      kernel.flags = TENON_KERNEL_TAKES_EPILOGUE;
      kernel.run = [](void* /*state*/, TenonCall* call) {
        if (call->epilogue != nullptr) return tenon_error_new(TENON_ERROR_DECLINED, "");
        return tenon_copy(call->outputs[0], call->inputs[0]);
      };
      check(tenon_register_kernel(registry.raw(), &kernel));
    });
  }

  /// A letter for each step, and "e" after a kernel with an epilogue.
  template <class Body>
  std::string steps_for(Body body, const Tensor& x) {
    graph = optimize(captured(body, x), Needs(1, false));
    schedule = bind(graph, std::array{x.raw()});
    place_buffers(schedule);
    std::string text;
    for (const Step& step : schedule.steps) {
      text += std::string_view("vkpc*r")[static_cast<std::size_t>(step.kind)];
      if (!step.epilogue_operands.empty()) text += 'e';
    }
    return text;
  }
  static Tensor same(const Tensor& x) { return call("copier.same", {x})[0]; }

  Graph graph;
  Schedule schedule;
};

TEST_F(Schedules, ViewsAreNoStepsUnlessTheLayoutForcesACopy) {
  const auto body = [](Tensor x) { return same(flip(reshape(x, {12}))[Slice{2}]); };
  EXPECT_EQ(steps_for(body, matrix), "k");
  EXPECT_EQ(steps_for(body, matrix_transpose(matrix)), "ck");
}

TEST_F(Schedules, AChainOfAnyLengthTakesTurnsInTwoBuffers) {
  const auto body = [](Tensor x) {
    for (int i = 0; i < 9; ++i) x = same(x);
    return x;
  };
  EXPECT_EQ(steps_for(body, runtime.ones({256})), "kkkkkkkkk");
  ASSERT_EQ(schedule.arenas.size(), 1);
  EXPECT_EQ(schedule.arenas[0].bytes, 2 * 1024);
  EXPECT_EQ(schedule.steps.back().allocates, schedule.outputs);
}

TEST_F(Schedules, AProgramOverwritesWhatItReadsLastAndACopyOfThatIsDropped) {
  const auto body = [](Tensor x) { return sum(clone(flip(flip(tanh(cumulative_sum(x, 0)))))); };
  EXPECT_EQ(steps_for([&](Tensor x) { return same(clone(cumulative_sum(x, 0))); }, matrix), "kk");
  EXPECT_EQ(steps_for(body, runtime.ones({256})), "kpp");
  EXPECT_EQ(schedule.arenas[0].bytes, 1024);
}

TEST_F(Schedules, AnEpilogueReachesItsKernelThroughAPermutationButNoOtherView) {
  const auto permuted = [](Tensor x) {
    const Tensor y = matrix_transpose(same(x));
    return (y * cumulative_sum(x, 1).index({Slice{}, 2})) + 1;
  };
  EXPECT_EQ(steps_for(permuted, matrix), "kkev");
  EXPECT_EQ(steps_for([](Tensor x) { return flip(same(x)) + 1; }, matrix), "kp");
  // The kernel declines it, and so is called alone.
  const Tensor x = reshape(runtime.arange(12, DType::float32), {4, 3});
  EXPECT_EQ(compile(permuted)(x).to_vector<float>(), permuted(x).to_vector<float>());
}

TEST_F(Schedules, WhatAnOpWithEffectsGetsStaysOutOfTheArena) {
  EXPECT_EQ(steps_for([](Tensor x) { return acme("noisy", flip(same(x))); }, matrix), "kv*");
  EXPECT_TRUE(schedule.arenas.empty());
}

}  // namespace
}  // namespace tenon::graph
