// Threads on fibers. Each thread runs until it must wait for others, and each warp as far as it can
// before the next one starts. That is the widest skew, so a missing barrier changes the result.
#include "grid.hpp"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <csignal>
#include <cstring>
#include <memory>
#include <thread>

namespace tenon::sim {
namespace {

namespace context = boost::context;

constexpr int most_threads = 1024;

/// A stack for each thread of a block, made on first use and kept.
struct KeptStack {
  [[nodiscard]] context::stack_context allocate() const {
    static std::array<context::stack_context, most_threads> stacks;
    if (stacks[thread].sp == nullptr) {
      stacks[thread] = context::protected_fixedsize_stack(256 << 10).allocate();
      // Equal offsets would all meet in a few sets of the processor's cache.
      stacks[thread].sp = static_cast<char*>(stacks[thread].sp) - thread % 8 * 256;
    }
    return stacks[thread];
  }
  void deallocate(context::stack_context& /*stack*/) const {}

  int thread;
};

enum class Status : std::uint8_t { fresh, ready, at_barrier, at_ballot, at_shuffle, ended };

struct Thread {
  Status status = Status::fresh;
  /// What it brings to where it waits: a barrier's line, a condition or a word.
  std::uint32_t brought = 0;
  context::fiber fiber;
};

class Scheduler {
 public:
  Scheduler(const Launch& launch, Memory& memory);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  std::string run() {
    for (std::int64_t i = 0; i < launch_.blocks && fault_.empty(); ++i) {
      machine_.block = launch_.reversed ? launch_.blocks - 1 - i : i;
      run_block();
    }
    return fault_.empty() ? "" : fault_ + ", in block " + std::to_string(machine_.block);
  }

 private:
  static constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};

  void run_block() {
    const Module& module = launch_.module;
    std::memset(module.shared_begin, 0x7a, module.shared_end - module.shared_begin);
    for (Thread& thread : threads_) thread.status = Status::fresh;
    const int warps = (launch_.threads + launch_.warp_size - 1) / launch_.warp_size;
    do {
      for (int i = 0; i < warps && fault_.empty(); ++i) {
        const int first = (launch_.reversed ? warps - 1 - i : i) * launch_.warp_size;
        run_warp(first, std::min(launch_.warp_size, launch_.threads - first));
      }
    } while (fault_.empty() && pass_barrier());
  }

  void run_warp(int first, int lanes) {
    const int step = launch_.reversed ? -1 : 1;
    const int start = launch_.reversed ? first + lanes - 1 : first;
    const int stop = start + step * lanes;
    do {
      for (int index = start; index != stop && fault_.empty(); index += step) {
        Thread& thread = threads_[index];
        if (thread.status == Status::fresh) {
          thread.fiber = new_fiber(index, stop, step);
        } else if (thread.status != Status::ready) {
          continue;
        }
        machine_.thread = index;
        context::fiber rest = std::move(thread.fiber).resume();
        threads_[machine_.thread].fiber = std::move(rest);
      }
    } while (fault_.empty() && exchange(std::span(threads_).subspan(first, lanes)));
  }

  /// A fiber goes on to the next lane whenever one ends, so threads that never wait share one.
  context::fiber new_fiber(int start, int stop, int step) {
    return {std::allocator_arg, KeptStack{start}, [=, this](context::fiber&& scheduler) {
              scheduler_ = std::move(scheduler);
              for (int i = start; i != stop && threads_[i].status == Status::fresh; i += step) {
                machine_.thread = i;
                launch_.module.run(launch_.parameter);
                threads_[i].status = Status::ended;
              }
              return std::move(scheduler_);
            }};
  }

  /// Completes the ballot or shuffle at which the warp waits, if it does.
  bool exchange(std::span<Thread> warp) {
    const auto waiting = std::ranges::find_if(warp, [](const Thread& thread) {
      return thread.status == Status::at_ballot || thread.status == Status::at_shuffle;
    });
    if (waiting == warp.end()) return false;
    if (std::ranges::count(warp, waiting->status, &Thread::status) != launch_.warp_size) {
      fault_ = "not all lanes of a warp reach a ballot or shuffle";
      return false;
    }
    votes_ = 0;
    for (std::size_t lane = 0; lane < warp.size(); ++lane) {
      words_[lane] = warp[lane].brought;
      votes_ |= std::uint64_t{words_[lane] & 1} << lane;
      warp[lane].status = Status::ready;
    }
    return true;
  }

  /// Lets the block past the barrier at which it waits, if it does.
  bool pass_barrier() {
    const auto waiting = std::ranges::find(threads_, Status::at_barrier, &Thread::status);
    if (waiting == threads_.end()) return false;
    const std::uint32_t line = waiting->brought;
    for (Thread& thread : threads_) {
      if (thread.status != Status::at_barrier || thread.brought != line) {
        fault_ = "not all threads reach the barrier at line " + std::to_string(line);
        return false;
      }
      thread.status = Status::ready;
    }
    return true;
  }

  void wait(Status status, std::uint32_t brought) {
    threads_[machine_.thread].status = status;
    threads_[machine_.thread].brought = brought;
    context::fiber scheduler = std::move(scheduler_).resume();
    scheduler_ = std::move(scheduler);
  }

  /// Leaves the running thread for good.
  void fail(const std::string& what) {
    fault_ = what + " by thread " + std::to_string(machine_.thread);
    wait(Status::ended, 0);
  }

  static void on_signal(int number, siginfo_t* info, void* /*context*/);

  const Launch& launch_;
  Memory& memory_;
  Machine machine_{};
  std::vector<Thread> threads_;
  /// Where a thread goes when it waits. It is set only while one runs.
  context::fiber scheduler_;
  /// From the latest exchange. Each lane reads them before the next one can be complete.
  std::array<std::uint32_t, 64> words_{};
  std::uint64_t votes_ = 0;
  std::string fault_;
  std::thread::id host_thread_ = std::this_thread::get_id();
  std::array<struct sigaction, signals.size()> earlier_actions_{};
};

Scheduler* current = nullptr;

Scheduler::Scheduler(const Launch& launch, Memory& memory)
    : launch_(launch), memory_(memory), threads_(launch.threads) {
  current = this;
  launch.module.machine = &machine_;
  machine_.threads = launch.threads;
  machine_.blocks = launch.blocks;
  machine_.barrier = [](int line) { current->wait(Status::at_barrier, line); };
  machine_.ballot = [](bool condition) {
    current->wait(Status::at_ballot, condition ? 1 : 0);
    return current->votes_;
  };
  machine_.shuffle = [](unsigned word, int lane) {
    current->wait(Status::at_shuffle, word);
    // Both vendors take the lane modulo the size of the warp.
    return current->words_[lane & (current->launch_.warp_size - 1)];
  };
  machine_.fault = [](const char* what, const char* file, unsigned line) {
    current->fail(std::string(what) + " at " + file + ":" + std::to_string(line));
  };

  struct sigaction action{};
  action.sa_sigaction = on_signal;
  // The handler may never return, so it must not block the signal.
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    sigaction(signals[i], &action, &earlier_actions_[i]);
  }
}

Scheduler::~Scheduler() {
  for (std::size_t i = 0; i < signals.size(); ++i) {
    sigaction(signals[i], &earlier_actions_[i], nullptr);
  }
  // A fault leaves fibers suspended. They own nothing, and a kernel's frames cannot be unwound.
  for (Thread& thread : threads_) std::construct_at(&thread.fiber);
  current = nullptr;
}

void Scheduler::on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (current == nullptr || std::this_thread::get_id() != current->host_thread_ ||
      !current->scheduler_) {
    // It is the host's own fault, which happens again on return.
    std::signal(number, SIG_DFL);
  } else if (number != SIGSEGV && number != SIGBUS) {
    current->fail(number == SIGFPE ? "an integer division by zero" : "a trap");
  } else if (!current->memory_.open(current->launch_.device, info->si_addr)) {
    current->fail("an access outside the device's memory");
  }
}

}  // namespace

std::string run_grid(const Launch& launch, Memory& memory) {
  return Scheduler(launch, memory).run();
}

}  // namespace tenon::sim
