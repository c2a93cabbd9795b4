// An open LAPACK: its subroutines, and the control of its threads.
#pragma once

#include <atomic>
#include <complex>
#include <functional>
#include <mutex>
#include <tuple>
#include <utility>

#include "library/capacity.hpp"
#include "library/fortran.hpp"

namespace tenon::lapack {

/// There is one for each library file in the process, which is never destroyed.
class Library {
 public:
  explicit Library(const support::Library& file);

  template <class T>
  [[nodiscard]] const Routines<T>& routines() const {
    return std::get<Routines<T>>(routines_);
  }

  [[nodiscard]] Capacity& capacity() { return capacity_; }

  /// While it lasts, the calls of this thread stay on it. It needs a thread slot. The library's own
  /// threads would spin beside the runtime's, and it hangs if it cannot start one.
  class SingleThreaded {
   public:
    explicit SingleThreaded(Library& library);
    SingleThreaded(const SingleThreaded&) = delete;
    SingleThreaded& operator=(const SingleThreaded&) = delete;
    ~SingleThreaded();

   private:
    Library& library_;
    int own_found_ = 0;
  };

 private:
  void set_process_threads(int count) const;

  support::Library file_;
  std::tuple<Routines<float>, Routines<double>, Routines<std::complex<float>>,
             Routines<std::complex<double>>>
      routines_;

  // OpenBLAS on pthreads has one count for the process.
  int (*get_process_threads_)() = nullptr;
  void (*set_process_threads_)(int) = nullptr;
  std::mutex mutex_;
  int callers_ = 0;
  int process_found_ = 0;

  // MKL and OpenMP have one for each caller. This returns the setting that it replaces.
  std::function<int(int)> set_own_threads_;

  Capacity capacity_;
};

/// A runtime's library, which is opened when it is first needed.
class LazyLibrary {
 public:
  explicit LazyLibrary(support::LibraryOption option) : option_(std::move(option)) {}

  Library& get();

 private:
  support::LibraryOption option_;
  std::atomic<Library*> library_ = nullptr;
};

}  // namespace tenon::lapack
