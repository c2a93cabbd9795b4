// Where helpers get their threads: all of the plugin's use of oneTBB.
#include "backend/workers.hpp"

#include <dlfcn.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "support/processors.hpp"

// These are null unless the process runs under ThreadSanitizer.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);  // NOLINT(*-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_release(void* address);  // NOLINT(*-identifier-naming)

namespace tenon::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// Threads that start while it lasts inherit a mask with which they never take the host's signals.
/// Those that a thread raises itself, and a profiler's, still reach the host's handlers.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
      sigdelset(&blocked, own);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &found_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &found_, nullptr); }

 private:
  sigset_t found_{};
};

/// Throws unless the system allows one more thread.
void try_a_thread() {
  pid_t id = 0;
  std::thread([&id] { id = gettid(); }).join();
  // It counts against the quota until the kernel has forgotten it.
  const auto deadline = Clock::now() + std::chrono::milliseconds(10);
  while (tgkill(getpid(), id, 0) == 0 && Clock::now() < deadline) std::this_thread::yield();
}

int parallelism() {
  return static_cast<int>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
}

bool host_links_tbb() {
  void* const program = dlopen(nullptr, RTLD_LAZY);
  const bool links = dlsym(program, "TBB_runtime_interface_version") != nullptr;
  dlclose(program);
  return links;
}

}  // namespace

struct Workers::State {
  bool is_forked = false;
  bool is_shared = false;
  support::ProcessorSet processors = support::allowed_processors();
  /// Whether OpenMP has bound the main thread, whose mask oneTBB takes for that of the process.
  bool is_narrowed = processors.count() > support::ProcessorSet::of_process().count();
  std::optional<tbb::global_control> widened;
  /// An arena wakes all its workers, and they start one another, where a failure ends the process.
  /// With an arena for each, a worker is only ever started by `start`, and after a trial.
  std::vector<std::optional<tbb::task_arena>> arenas;
  /// Whether a slot's task is yet to begin. That of a start that failed may still turn up.
  std::vector<std::atomic<bool>> is_due;
  std::mutex starting;
  std::atomic<Clock::time_point> next_try{};
};

Workers::Workers(std::size_t slots, bool is_forked) : state_(std::make_unique<State>()) {
  state_->is_forked = is_forked;
  state_->is_due = std::vector<std::atomic<bool>>(slots);
  if (is_forked) return;
  state_->is_shared = host_links_tbb();
  state_->arenas = std::vector<std::optional<tbb::task_arena>>(slots);
  const int allowed = state_->processors.count();
  if (std::max(tbb::this_task_arena::max_concurrency(), parallelism()) < allowed) {
    state_->widened.emplace(tbb::global_control::max_allowed_parallelism, allowed);
  }
}

Workers::~Workers() = default;

std::size_t Workers::limit() const {
  const int allowed = std::max(support::allowed_processors().count(), 1);
  // Asking oneTBB for more than its limit would print a warning.
  return (state_->is_forked ? allowed : std::min(allowed, parallelism())) - 1;
}

bool Workers::are_shared() const noexcept { return state_->is_shared; }

bool Workers::start(std::size_t slot, Task task, void* state) noexcept try {
  State* const own = state_.get();
  if (Clock::now() < own->next_try.load()) return false;
  if (__tsan_release != nullptr) __tsan_release(state);
  own->is_due[slot] = true;
  const auto run = [own, slot, task, state] {
    if (__tsan_acquire != nullptr) __tsan_acquire(state);
    if (!own->is_due[slot].exchange(false)) return;
    if (own->is_narrowed) own->processors.bind_thread();
    task(state, slot);
  };
  const BlockedSignals blocked;
  if (own->is_forked) {
    std::thread(run).detach();
  } else if (auto& arena = own->arenas[slot]) {
    arena->enqueue(run);
  } else {
    const std::scoped_lock one_at_a_time(own->starting);
    try_a_thread();
    arena.emplace(2).enqueue(run);
  }
  return true;
} catch (const std::exception&) {
  state_->next_try = Clock::now() + std::chrono::seconds(1);
  // After a failure inside, oneTBB may hang on the arena, which is so abandoned.
  if (!state_->is_forked) std::construct_at(&state_->arenas[slot]);
  return !state_->is_due[slot].exchange(false);
}

}  // namespace tenon::cpu
