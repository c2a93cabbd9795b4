// Admission to the library, for all runtimes and threads of the process.
#pragma once

namespace tenon::lapack {

class Library;

/// The right of some threads to be inside a library. `fork` and `exit` wait until no slot is taken:
/// a child would inherit OpenBLAS's locks, and `exit` frees its buffers, whoever is using them.
class ThreadSlots {
 public:
  /// OpenBLAS has a table of 50 or more buffers for its callers, and prints or exits past it.
  static constexpr int total = 48;
  static constexpr int most_per_call = 32;

  /// Takes as many of `wanted` as are free, and waits only if none is. Without a library, it takes
  /// one, to load one. Late in `exit`, it fails on any thread but the exiting one.
  explicit ThreadSlots(Library* library = nullptr, int wanted = 1);
  ThreadSlots(const ThreadSlots&) = delete;
  ThreadSlots& operator=(const ThreadSlots&) = delete;
  ~ThreadSlots();

  [[nodiscard]] int count() const { return count_; }

  /// Has `fork` and `exit` wait for the slots before they run any handler that is known by now.
  static void guard_fork_and_exit();

 private:
  Library* library_;
  int count_ = 0;
};

}  // namespace tenon::lapack
