// The processors that this process may use.
#pragma once

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <vector>

namespace tenon::support {

class ProcessorSet {
 public:
  /// The most that Linux supports.
  static constexpr std::size_t capacity = 8192;

  /// Those of the main thread. They are none if the system does not say.
  static ProcessorSet of_process() {
    ProcessorSet set;
    sched_getaffinity(getpid(), sizeof set.mask_, set.mask_.data());
    return set;
  }

  [[nodiscard]] int count() const { return CPU_COUNT_S(sizeof mask_, mask_.data()); }
  [[nodiscard]] bool contains(std::size_t cpu) const {
    return CPU_ISSET_S(cpu, sizeof mask_, mask_.data()) != 0;
  }
  void add(std::size_t cpu) { CPU_SET_S(cpu, sizeof mask_, mask_.data()); }
  /// Lets the calling thread run on all of them.
  void bind_thread() const { sched_setaffinity(0, sizeof mask_, mask_.data()); }

 private:
  std::array<cpu_set_t, capacity / CPU_SETSIZE> mask_{};
};

/// Under OMP_PROC_BIND, OpenMP has bound the main thread to its first place. The places together
/// are what the process had before.
inline void add_openmp_places(void* library, ProcessorSet& set) {
  const auto find = [library]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    return function != nullptr;
  };
  int (*binding)() = nullptr;
  int (*places)() = nullptr;
  int (*size_of_place)(int) = nullptr;
  void (*list_place)(int, int*) = nullptr;
  if (!find(binding, "omp_get_proc_bind") || !find(places, "omp_get_num_places") ||
      !find(size_of_place, "omp_get_place_num_procs") ||
      !find(list_place, "omp_get_place_proc_ids") || binding() == 0) {
    return;
  }
  for (int place = 0; place < places(); ++place) {
    std::vector<int> members(static_cast<std::size_t>(size_of_place(place)));
    list_place(place, members.data());
    for (const int cpu : members) set.add(static_cast<std::size_t>(cpu));
  }
}

inline ProcessorSet allowed_processors() {
  ProcessorSet set = ProcessorSet::of_process();
  if (set.count() >= sysconf(_SC_NPROCESSORS_ONLN)) return set;
  add_openmp_places(RTLD_DEFAULT, set);
  // One that came with another plugin of the host's is not in the global scope.
  if (void* const own = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    add_openmp_places(own, set);
    dlclose(own);
  }
  return set;
}

}  // namespace tenon::support
