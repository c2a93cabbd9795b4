// bench_launch [FLAGS] NAME COMMAND...: the time and peak memory of a command.
//
// A child's peak starts at its parent's, so the parent must be a program as small as this one.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

namespace {

void launch(benchmark::State& state, const std::vector<char*>& command) {
  posix_spawn_file_actions_t silence;
  posix_spawn_file_actions_init(&silence);
  posix_spawn_file_actions_addopen(&silence, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  while (state.KeepRunning()) {
    pid_t child = 0;
    int status = 0;
    rusage usage{};
    if (posix_spawnp(&child, command[0], &silence, nullptr, command.data(), environ) != 0 ||
        wait4(child, &status, 0, &usage) != child || status != 0) {
      state.SkipWithError("the command failed");
    }
    state.counters["bytes"] = static_cast<double>(usage.ru_maxrss) * 1024;
  }
  posix_spawn_file_actions_destroy(&silence);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc < 3) return 2;
  std::vector<char*> command(argv + 2, argv + argc);
  command.push_back(nullptr);
  benchmark::RegisterBenchmark(argv[1], launch, command)->UseRealTime();
  benchmark::RunSpecifiedBenchmarks();
}
