// `tenon bench`: how long a model takes to load and to run, and how much memory.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <tenon/gradient.hpp>
#include <tenon/stream.hpp>

#include "inputs.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

template <class Work>
double seconds_of(const Work& work) {
  const auto begin = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
}

std::int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return std::int64_t{usage.ru_maxrss} * 1024;
}

void print_figures(const Json& figures) {
  for (const auto& [name, shape] : figures.at("inputs").items()) {
    fmt::print("{:<13} {} {}\n", "input", core::escaped(name),
               to_string(Shape(shape.get<std::vector<std::int64_t>>())));
  }
  const auto print_time = [&](const char* title, const char* key) {
    fmt::print("{:<13} {:.4g} ms\n", title, figures.at(key).get<double>() * 1e3);
  };
  print_time("load", "load_seconds");
  print_time("first run", "first_run_seconds");
  print_time("median", "median_seconds");
  print_time("fastest", "fastest_seconds");
  fmt::print("{:<13} {}\n", "runs", figures.at("runs").get<std::size_t>());
  fmt::print("{:<13} {:.1f} MiB in the process, {:.1f} MiB of tensors on {}\n", "peak memory",
             figures.at("peak_process_bytes").get<double>() / 0x1p20,
             figures.at("peak_device_bytes").get<double>() / 0x1p20, text_of(figures, "device"));
}

class Bench final : public Command {
 public:
  Syntax syntax() override {
    return {"bench",
            "Time a model, on random inputs unless files are given",
            {{.name = "MODEL", .help = "The model's file", .value = &model_, .required = true},
             inputs_.files(),
             inputs_.shapes(),
             {"--map", "Map the file, and do not read it", &maps_},
             {"--json", "Print JSON", &json_}}};
  }

  void run(const CommonOptions& options) const override {
    inputs_.check();
    const Started started = start(options);
    const Device device = started.device.value_or(started.runtime.default_device());
    Json figures{{"device", to_string(device)}, {"inputs", Json::object()}};
    std::optional<Graph> graph;
    figures["load_seconds"] = seconds_of([&] {
      graph = Graph::load(started.runtime, model_,
                          {.device = device, .trainable = false, .map = maps_});
    });
    const std::vector<NamedTensor> inputs = inputs_.read_or_draw(started, *graph);
    for (const auto& [name, input] : inputs)
      figures["inputs"][name] = std::vector<std::int64_t>(input.shape());

    const NoGradScope inference;
    const auto run_once = [&] {
      std::ignore = graph->run(inputs);
      Stream::current(started.runtime, device).synchronize();
    };
    figures["first_run_seconds"] = seconds_of(run_once);
    constexpr std::size_t fewest_runs = 5;
    constexpr std::size_t most_runs = 100'000;
    std::vector<double> times;
    for (double total = 0; times.size() < fewest_runs || (total < 1 && times.size() < most_runs);) {
      total += times.emplace_back(seconds_of(run_once));
    }
    std::ranges::sort(times);
    figures["median_seconds"] = times[times.size() / 2];
    figures["fastest_seconds"] = times.front();
    figures["runs"] = times.size();
    figures["peak_process_bytes"] = peak_resident_bytes();
    figures["peak_device_bytes"] = started.runtime.memory_statistics(device).peak_bytes;
    (json_ ? print_json : print_figures)(figures);
  }

 private:
  std::string model_;
  ModelInputs inputs_;
  bool maps_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_bench() { return std::make_unique<Bench>(); }

}  // namespace tenon::cli
