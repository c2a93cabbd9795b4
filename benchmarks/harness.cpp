// Runs workloads under Google Benchmark.
#include "harness.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <numeric>
#include <random>
#include <string_view>
#include <tenon/cast.hpp>
#include <tuple>

namespace tenon::bench {
namespace {

/// Google Benchmark calls a benchmark many times in a row, and its data serves them all.
struct Prepared {
  std::string name;
  Work work;
  bool is_right = false;
};

Prepared current;
/// Whether the process stops, with its spinning threads, until it is its turn for the next
/// workload.
bool takes_turns = false;

/// Fresh data takes many passes to settle in the last-level cache, more than a brief repetition
/// has.
void warm_up(const Work& work) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(30);
  for (int i = 0; i < 40 && std::chrono::steady_clock::now() < end; ++i) work.run();
}

void measure(benchmark::State& state, const std::string& name,
             const std::function<Work()>& prepare) {
  if (current.name != name) {
    current = {};
    if (takes_turns) std::ignore = std::raise(SIGSTOP);
    current = {name, prepare()};
    current.work.run();
    current.is_right = current.work.check();
    if (takes_turns) warm_up(current.work);
  }
  const Work& work = current.work;
  if (!current.is_right) state.SkipWithError("the result is wrong");
  while (state.KeepRunningBatch(work.ops)) {
    work.run();
    if (!work.settle) continue;
    state.PauseTiming();
    work.settle();
    state.ResumeTiming();
  }
  if (work.bytes != 0) state.SetBytesProcessed(state.iterations() * work.bytes);
  if (work.multiply_adds != 0) state.counters["multiply_adds"] = work.multiply_adds;
}

/// As visit_type, whose error for an unknown dtype would need libtenon.
template <class Body>
void with_type(DType dtype, const Body& body) {
  for_each_type([&]<class T>() {
    if (dtype == dtype_of<T>) body.template operator()<T>();
  });
}

}  // namespace

void add_workload(const std::string& name, const std::function<Work()>& prepare) {
  benchmark::RegisterBenchmark(name.c_str(), measure, name, prepare)->UseRealTime();
}

int run_workloads(int argc, char** argv, int thread_count) {
  benchmark::Initialize(&argc, argv);
  takes_turns = argc == 2 && std::string_view(argv[1]) == "--take_turns";
  if (!takes_turns && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("threads", std::to_string(thread_count));
  benchmark::RunSpecifiedBenchmarks();
  current = {};
  return 0;
}

std::int64_t product(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t element_size(DType dtype) {
  std::int64_t size = 0;
  with_type(dtype, [&]<class T>() { size = sizeof(T); });
  return size;
}

void fill_random(void* elements, DType dtype, std::int64_t count) {
  // Drawing every element would take longer than the benchmark. A prime period fits no shape.
  constexpr std::int64_t period = 65521;
  static std::mt19937 generator(1);
  std::uniform_real_distribution<double> uniform(-1.5, 1.5);
  const auto draw = [&] {
    const double x = uniform(generator);
    return dtypes::inexact.contains(dtype) ? x + std::copysign(0.5, x) : std::floor(33 * x + 50);
  };
  with_type(dtype, [&]<class T>() {
    auto* values = static_cast<T*>(elements);
    std::generate_n(values, std::min(count, period), [&] {
      return cast<T>(std::complex<double>{draw(), dtype == DType::bool_ ? 0 : draw()});
    });
    for (std::int64_t start = period; start < count; start += period) {
      std::copy_n(values, std::min(period, count - start), values + start);
    }
  });
}

std::complex<double> element_at(const void* elements, DType dtype, std::int64_t index) {
  std::complex<double> value;
  with_type(dtype, [&]<class T>() {
    value = cast<std::complex<double>>(static_cast<const T*>(elements)[index]);
  });
  return value;
}

bool matches(const void* elements, DType dtype, std::int64_t count, double tolerance,
             const std::function<std::complex<double>(std::int64_t)>& expected) {
  const auto is_right = [&](std::int64_t index) {
    const std::complex<double> wanted = expected(index);
    return std::abs(element_at(elements, dtype, index) - wanted) <=
           tolerance * (1 + std::abs(wanted));
  };
  std::mt19937_64 generator(2);
  for (std::int64_t sample = 2; sample < std::min<std::int64_t>(count, 1000); ++sample) {
    if (!is_right(static_cast<std::int64_t>(generator() % count))) return false;
  }
  return is_right(0) && (count == 1 || is_right(count - 1));
}

}  // namespace tenon::bench
