// What belongs to the whole process: MPI's start and end, its thread level, and the open channels.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <list>

#include "channel.hpp"
#include "signals.hpp"
#include "status.hpp"

namespace tenon::mpi {
namespace {

void start_mpi() {
  // Without a launcher, Open MPI would else start a daemon, and abort if it finds no ssh.
#ifdef OPEN_MPI
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);  // NOLINT(concurrency-mt-unsafe)
#endif
  const KeepSignals kept;
  int provided = 0;
  check_status(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
}

[[noreturn]] void fail_finalized() {
  throw Error(ErrorCode::unavailable, "MPI has been finalised, and cannot start again");
}

/// MPI starts once, so this outlasts every runtime, and is never destroyed.
class Process {
 public:
  static Process& get() {
    static Process& process = *new Process;
    return process;
  }

  /// Lets this thread call MPI, or throws. `own` guards what it will work on.
  [[nodiscard]] std::unique_lock<std::timed_mutex> enter(std::timed_mutex& own) {
    std::unique_lock lock(is_concurrent_ ? own : calls_);
    if (has_ended_) fail_finalized();
    check_thread();
    return lock;
  }

  /// The one that all runtimes without a communicator share.
  Channel& world() {
    const std::scoped_lock lock(world_mutex_);
    if (world_ == nullptr) world_ = &open(MPI_COMM_WORLD);
    return *world_;
  }

  Channel& open(MPI_Comm parent) {
    std::timed_mutex unshared;
    const auto turn = enter(unshared);
    std::list<Channel> made;
    Channel& channel = made.emplace_back(parent);
    const std::scoped_lock lock(lists_);
    open_.splice(open_.end(), made);
    return channel;
  }

  /// If this thread may not call MPI, the channel stays until MPI ends.
  void retire(Channel& channel) noexcept try {
    std::timed_mutex unshared;
    const auto turn = enter(unshared);
    channel.leave();
    const std::scoped_lock lock(lists_);
    const auto is_it = [&](const Channel& other) { return &other == &channel; };
    leaving_.splice(leaving_.end(), open_, std::ranges::find_if(open_, is_it));
    leaving_.remove_if([](Channel& left) {
      const bool has_ended = left.has_ended();
      if (has_ended) left.close();
      return has_ended;
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }

 private:
  Process() {
    int is_finalized = 0;
    MPI_Finalized(&is_finalized);
    if (is_finalized != 0) fail_finalized();
    int is_hosts = 0;
    MPI_Initialized(&is_hosts);
    if (is_hosts == 0) start_mpi();
    check_status(MPI_Query_thread(&level_));
    check_thread();
    is_concurrent_ = is_hosts != 0 && level_ == MPI_THREAD_MULTIPLE;

    // MPI_Finalize deletes MPI_COMM_SELF's attributes first, while MPI still works.
    const auto at_end = [](MPI_Comm, int, void* process, void*) {
      static_cast<Process*>(process)->end();
      return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    check_status(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_end, &key, nullptr));
    check_status(MPI_Comm_set_attr(MPI_COMM_SELF, key, this));
    check_status(MPI_Comm_free_keyval(&key));
    if (is_hosts != 0) return;
    check_status(MPI_Comm_size(MPI_COMM_WORLD, &world_size_));
    on_exit([](int status, void* self) { static_cast<Process*>(self)->finalize(status); }, this);
  }

  void check_thread() const {
    int is_allowed = 1;
    if (level_ < MPI_THREAD_SERIALIZED) MPI_Is_thread_main(&is_allowed);
    if (is_allowed == 0) {
      throw Error(ErrorCode::unsupported,
                  "only the thread that initialised MPI may call it; ask MPI_Init_thread for "
                  "MPI_THREAD_SERIALIZED");
    }
  }

  /// Ranks that wait for this one get an error, and go on to their own end.
  void end() noexcept {
    has_ended_ = true;
    const std::scoped_lock lock(lists_);
    for (Channel& channel : open_) channel.leave();
    for (Channel& channel : open_) channel.close();
    for (Channel& channel : leaving_) channel.close();
  }

  /// MPI_Finalize waits for all ranks. Without it the launcher ends them, as a failure should.
  void finalize(int status) noexcept {
    if (getpid() != owner_ || has_ended_.exchange(true)) return;
    if (status != 0 && world_size_ > 1) return;
    // Another thread may be in a call, and that may never return.
    const std::unique_lock lock(calls_, std::chrono::seconds(2));
    if (lock) MPI_Finalize();
  }

  pid_t owner_ = getpid();
  int world_size_ = 1;
  int level_ = MPI_THREAD_SINGLE;
  /// Whether calls on different channels may overlap. If not, all take `calls_`.
  bool is_concurrent_ = false;
  std::atomic<bool> has_ended_ = false;
  std::timed_mutex calls_;
  std::mutex world_mutex_;
  Channel* world_ = nullptr;
  std::mutex lists_;
  std::list<Channel> open_;
  std::list<Channel> leaving_;
};

/// One runtime's use of a channel.
class Session final : public Communicator {
 public:
  explicit Session(const MPI_Comm* given)
      : channel_(given != nullptr ? process_.open(*given) : process_.world()),
        owns_channel_(given != nullptr) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override {
    if (owns_channel_) process_.retire(channel_);
  }

  [[nodiscard]] const Membership& membership() const noexcept override {
    return channel_.membership();
  }

  std::int64_t run(const Request& request, std::span<const std::byte> input,
                   std::span<std::byte> output) override {
    const auto turn = process_.enter(channel_.mutex());
    return channel_.run(request, input, output);
  }

  void refuse(const Request& request, const Error& reason) override {
    const auto turn = process_.enter(channel_.mutex());
    channel_.refuse(request, reason);
  }

 private:
  Process& process_ = Process::get();
  Channel& channel_;
  bool owns_channel_;
};

}  // namespace
}  // namespace tenon::mpi

tenon::mpi::Communicator* tenon_mpi_open(const void* communicator) {
  return new tenon::mpi::Session(static_cast<const MPI_Comm*>(communicator));
}
