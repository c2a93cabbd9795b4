// Times one workload on one thread, and prints its seconds, the process's peak memory and its
// result. Without a name, it lists them.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>

#include "simulation.hpp"

int main(int argc, char** argv) try {
  using namespace tenon::bench;
  using Clock = std::chrono::steady_clock;
  Simulations all;
  add_stencils(all);
  add_potentials(all);
  add_adapters(all);
  if (argc < 2) {
    for (const auto& [name, prepare] : all) std::puts(name.c_str());
    return 0;
  }
  const auto runtime =
      tenon::Runtime::from_json(R"({"plugins": {"cpu": {"threads": 1}}, "devices": ["cpu"]})");
  const Simulation work = all.at(argv[1])(runtime);
  work.run();
  const double result = work.result();
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end;) {
    const auto start = Clock::now();
    work.run();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%g %ld %.17g\n", best.count(), usage.ru_maxrss * 1024, result);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
