// Finds out how to keep a LAPACK to its callers' threads.
#include "library/library.hpp"

#include <pthread.h>

#include <csignal>
#include <map>

#include "library/floating_point.hpp"
#include "library/loading.hpp"

namespace tenon::lapack {

Library::Library(const support::Library& file)
    : file_(file), routines_({file_}, {file_}, {file_}, {file_}), capacity_(file) {
  enum Threading : int { none, pthreads, openmp };
  auto* const threading = file.find_optional<int()>("openblas_get_parallel");
  if (threading == nullptr) {
    set_own_threads_ = file.find_optional<int(int)>("MKL_Set_Num_Threads_Local");
  } else if (threading() == pthreads) {
    get_process_threads_ = file.find<int()>("openblas_get_num_threads");
    set_process_threads_ = file.find<void(int)>("openblas_set_num_threads");
  } else if (threading() == openmp) {
    set_own_threads_ = [get = file.find<int()>("omp_get_max_threads"),
                        set = file.find<void(int)>("omp_set_num_threads")](int count) {
      const int found = get();
      set(count);
      return found;
    };
  }
  // These are known to bear several callers at once.
  if (set_process_threads_ != nullptr || set_own_threads_) capacity_.allow_concurrent_calls();
}

void Library::set_process_threads(int count) const {
  if (get_process_threads_() == count) return;
  // Any threads that this starts again after a fork inherit the mask, and so never take the host's
  // signals.
  sigset_t all;
  sigset_t found;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &found);
  set_process_threads_(count);
  pthread_sigmask(SIG_SETMASK, &found, nullptr);
}

Library::SingleThreaded::SingleThreaded(Library& library) : library_(library) {
  if (library.set_own_threads_) own_found_ = library.set_own_threads_(1);
  if (library.set_process_threads_ == nullptr) return;
  const std::scoped_lock lock(library.mutex_);
  if (library.callers_++ != 0) return;
  library.process_found_ = library.get_process_threads_();
  library.set_process_threads(1);
}

Library::SingleThreaded::~SingleThreaded() {
  if (library_.set_own_threads_) library_.set_own_threads_(own_found_);
  if (library_.set_process_threads_ == nullptr) return;
  const std::scoped_lock lock(library_.mutex_);
  if (--library_.callers_ == 0) library_.set_process_threads(library_.process_found_);
}

Library& LazyLibrary::get() {
  if (Library* library = library_) return *library;
  // A fork must not catch a library half loaded.
  static std::once_flag guarded;
  std::call_once(guarded, ThreadSlots::guard_fork_and_exit);
  const ThreadSlots slot;
  static auto& loading = *new std::mutex;
  const std::scoped_lock lock(loading);
  const DefaultFloatingPoint floating_point;
  const support::Library file = load_library(option_);

  // Two names can lead to the same code, as Debian's liblapack.so.3 does to OpenBLAS's threads.
  static auto& libraries = *new std::map<void*, Library>;
  void* identity = file.find_optional<void>("openblas_set_num_threads");
  if (identity == nullptr) identity = file.find<void>("ilaver_");
  const auto [entry, is_new] = libraries.try_emplace(identity, file);
  // The library has registered handlers of its own, and the latest runs first.
  if (is_new) ThreadSlots::guard_fork_and_exit();
  library_ = &entry->second;
  return entry->second;
}

}  // namespace tenon::lapack
