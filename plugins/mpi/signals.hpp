// Gives the host back the signal handlers that an MPI library takes.
#pragma once

#include <array>
#include <csignal>

namespace tenon::mpi {

/// Open MPI takes the signals of crashes as it starts. The network libraries that it may link take
/// those, and some of the others, as soon as they are loaded.
class KeepSignals {
 public:
  KeepSignals() noexcept {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], nullptr, &actions_[i]);
  }
  KeepSignals(const KeepSignals&) = delete;
  KeepSignals& operator=(const KeepSignals&) = delete;
  ~KeepSignals() {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &actions_[i], nullptr);
  }

 private:
  static constexpr std::array signals{SIGABRT, SIGBUS, SIGFPE,  SIGHUP,
                                      SIGILL,  SIGINT, SIGSEGV, SIGTERM};

  std::array<struct sigaction, signals.size()> actions_{};
};

}  // namespace tenon::mpi
