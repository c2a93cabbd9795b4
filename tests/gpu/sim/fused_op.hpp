// An op that gives the engine a program of many steps and outputs, which no single call makes.
#pragma once

#include <array>
#include <vector>

#include "backend/gpu.hpp"

namespace tenon::sim {

/// From the int32 `a` and the int8 `b`, it takes `a = (a * factor + b) % 101` with the factors 0 to
/// `steps - 1`. It gives the first of those values, and the last as float64.
inline void add_fused_op(Registry& registry, gpu::Gpu& gpu) {
  // The engine knows a step's text by the address of its record.
  static const TenonKernel mix = [] {
    auto kernel = detail::sized<TenonKernel>();
    kernel.source = "TENON_DEVICE int apply(int a, int b, int64 n) { return (a * n + b) % 101; }";
    return kernel;
  }();

  registry.op("test.fused", "Runs a chain of steps as one program.")
      .input("a")
      .input("b", DType::int8)
      .attribute<std::int64_t>("steps")
      .kernel("sim", [&gpu](Context context, Tensor a, Tensor b, std::int64_t count) {
        auto op = detail::sized<TenonOp>();
        op.attribute_count = 1;
        std::vector<TenonValue> factors(count);
        std::vector<std::array<std::int32_t, 2>> operands(count);
        const std::int32_t second_input = 1;
        std::vector<TenonStep> steps{{nullptr, nullptr, &second_input, 1, TENON_INT32, nullptr}};
        steps.reserve(count + 2);
        for (std::int32_t i = 0; i < count; ++i) {
          factors[i] = {TENON_KIND_INTEGER, {.integer = i}};
          operands[i] = {i == 0 ? 0 : 2 + i, 2};
          steps.push_back({&mix, &factors[i], operands[i].data(), 2, TENON_INT32, &op});
        }
        const auto last = static_cast<std::int32_t>(2 + count);
        steps.push_back({nullptr, nullptr, &last, 1, TENON_FLOAT64, nullptr});

        std::vector<Tensor> results{a.runtime().empty(a.shape(), DType::int32, a.device()),
                                    a.runtime().empty(a.shape(), DType::float64, a.device())};
        const std::array inputs{a.raw(), b.raw()};
        const std::array outputs{results[0].raw(), results[1].raw()};
        const std::array values{3, last + 1};
        run_program(gpu, {sizeof(TenonProgram), inputs.data(), 2, steps.data(), steps.size(),
                          outputs.data(), values.data(), 2, context.stream()});
        return results;
      });
}

}  // namespace tenon::sim
