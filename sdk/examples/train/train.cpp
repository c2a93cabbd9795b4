// Trains a small network on Fashion-MNIST, alone or under mpirun, and can go on from a checkpoint.
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include "data.hpp"
#include "network.hpp"
#include "team.hpp"

namespace train {
namespace {

constexpr std::int64_t steps_between_checkpoints = 100;

struct Options {
  std::string folder = "/usr/share/datasets/fashion-mnist";
  std::string config;
  std::string checkpoint;
  int epochs = 1;
  /// Ends the run at this step, without changing its schedule.
  int stop_at = std::numeric_limits<int>::max();
};

/// It rises for the first fifth of the run, and then falls to 0.
double learning_rate(std::int64_t step, std::int64_t steps) {
  const double done = (static_cast<double>(step) + 0.5) / static_cast<double>(steps);
  return 0.01 * std::min(done / 0.2, (1 - done) / 0.8);
}

/// With one channel, and a mean of about 0 and a variance of about 1.
Tensor normalized(const Tensor& images) { return (reshape(images, {-1, 1, 28, 28}) - 73.0) / 90.0; }

double accuracy(const Team& team, const Network& network, const Examples& examples) {
  const tenon::NoGradScope off;
  const Tensor images = team.part_of(examples.images);
  const Tensor labels = team.part_of(examples.labels);
  Tensor right = network.runtime().full({}, 0);
  for (std::int64_t first = 0; first < labels.size(); first += batch_size) {
    const tenon::Slice batch{first, first + batch_size};
    const Tensor guesses = argmax(network(normalized(images[batch])), 1);
    right += count_nonzero(guesses == labels[batch]);
  }
  return team.sum(right).item<double>() / static_cast<double>(examples.labels.size());
}

/// On a terminal only. The cursor goes back to the bar's start, from where `report` erases it.
void show_progress(std::int64_t step, std::int64_t steps, const Tensor& loss) {
  constexpr std::size_t width = 30;
  if (isatty(STDERR_FILENO) == 0) return;
  const auto done = static_cast<std::size_t>(step * std::int64_t{width} / steps);
  std::cerr << '[' << std::string(done, '#') << std::string(width - done, ' ') << "] " << step
            << '/' << steps << ", loss " << std::fixed << std::setprecision(3)
            << loss.item<double>() << " \r";
}

void report(const Team& team, const Network& network, const Examples& test, std::int64_t step,
            std::int64_t steps) {
  const double percent = 100 * accuracy(team, network, test);
  if (!team.leads()) return;
  const tenon::MemoryStatistics memory = network.runtime().memory_statistics();
  long pages = 0;
  long resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  if (isatty(STDERR_FILENO) != 0) std::cerr << "\033[K";
  std::cout << "Step " << step << " of " << steps << ": " << std::fixed << std::setprecision(2)
            << percent << "% test accuracy, " << (memory.used_bytes + memory.cached_bytes) / 1024
            << " KiB for tensors, " << resident * sysconf(_SC_PAGESIZE) / 1024 << " KiB resident\n"
            << std::flush;
}

void run(const tenon::Runtime& runtime, const Options& options) {
  const Team team = options.config.empty() ? Team() : Team(runtime);
  const std::string checkpoint = team.leads() ? options.checkpoint : "";
  const Examples training = read_examples(runtime, options.folder, "train");
  const Examples test = read_examples(runtime, options.folder, "t10k");
  const std::int64_t count = training.labels.size();
  const std::int64_t batches = (count + batch_size - 1) / batch_size;
  const std::int64_t steps = options.epochs * batches;

  const Network network(runtime);
  nn::AdamW optimizer(network.parameters());
  std::int64_t step = 0;
  std::int64_t planned = steps;
  const std::vector<nn::Part> parts{
      {"model", network}, {"optimizer", optimizer}, {"step", step}, {"steps", planned}};
  const auto save = [&] {
    if (!checkpoint.empty()) nn::save_checkpoint(runtime, checkpoint, parts);
  };
  if (std::filesystem::exists(checkpoint)) {
    nn::load_checkpoint(runtime, checkpoint, parts);
    if (planned != steps || step < 0 || step > steps) {
      throw std::runtime_error(checkpoint + " is at step " + std::to_string(step) + " of " +
                               std::to_string(planned) + ", but this run has " +
                               std::to_string(steps) + "; give the same data and --epochs");
    }
  }
  // A path that cannot be written should fail now, and not after some of the work.
  save();
  team.follow(network);
  team.follow(optimizer);
  step = team.follow(runtime.full({}, step)).item<std::int64_t>();
  if (team.leads()) {
    std::cout << "Training on " << runtime.default_device();
    if (team.size() > 1) std::cout << ", with " << team.size() << " ranks";
    std::cout << ", from step " << step << ".\n";
  }

  const std::int64_t stop = std::min<std::int64_t>(steps, options.stop_at);
  Tensor order;
  while (step < stop) {
    const std::int64_t first = step % batches * batch_size;
    // An epoch's order depends on its number alone, so a run can go on from any step.
    if (first == 0 || !order.defined()) {
      order =
          permutation(runtime, count, {.seed = static_cast<std::uint64_t>(1 + (step / batches))});
    }
    const Tensor batch = order[tenon::Slice{first, first + batch_size}];
    const Tensor part = team.part_of(batch);
    optimizer.set_lr(learning_rate(step, steps));
    const Tensor loss = team.step(network, optimizer, normalized(training.images[part]),
                                  training.labels[part], batch.size());
    ++step;
    if (step % 10 == 0 && team.leads()) show_progress(step, steps, loss);
    if (step % steps_between_checkpoints == 0 || step == stop) save();
    if (step % batches == 0 && step < stop) report(team, network, test, step, steps);
  }
  report(team, network, test, step, steps);
}

bool parse_count(const std::string& text, int& count) {
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, count);
  return error == std::errc() && rest == end && count > 0;
}

std::optional<Options> parse(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string option = argv[i];
    const bool has_value = i + 1 < argc;
    if (option == "--config" && has_value) {
      options.config = argv[++i];
    } else if (option == "--checkpoint" && has_value) {
      options.checkpoint = argv[++i];
    } else if (option == "--epochs" && has_value) {
      if (!parse_count(argv[++i], options.epochs)) return {};
    } else if (option == "--stop-at" && has_value) {
      if (!parse_count(argv[++i], options.stop_at)) return {};
    } else if (!option.starts_with('-')) {
      options.folder = option;
    } else {
      return {};
    }
  }
  return options;
}

}  // namespace
}  // namespace train

int main(int argc, char** argv) try {
  const auto options = train::parse(argc, argv);
  if (!options) {
    std::cerr << "usage: train [--config FILE] [--checkpoint FILE.safetensors] [--epochs N] "
                 "[--stop-at STEP] [FOLDER]\n";
    return 2;
  }
  const std::string& config = options->config;
  train::run(config.empty() ? tenon::Runtime() : tenon::Runtime::from_file(config), *options);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
