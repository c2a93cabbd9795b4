// The workloads of simulation and fine-tuning. simulation_pytorch.py has the same, on the same
// data.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <tenon/tenon.hpp>

namespace tenon::bench {

struct Simulation {
  /// What is timed.
  std::function<void()> run;
  /// After one run, a number on which the sides must agree.
  std::function<double()> result;
};

using Simulations = std::map<std::string, std::function<Simulation(const Runtime&)>>;

/// Numbers from -1 to 1 without a pattern, which the other side can make too.
inline Tensor scattered(const Runtime& runtime, const Shape& shape, double seed,
                        DType dtype = DType::float64) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  const Tensor phases = runtime.arange(0, count, 1, DType::float64) + seed;
  return astype(reshape(sin(remainder(phases * phases, 9973)), shape), dtype);
}

/// Each also as "plain_loop/NAME".
void add_stencils(Simulations& all);
void add_potentials(Simulations& all);
void add_adapters(Simulations& all);

}  // namespace tenon::bench
