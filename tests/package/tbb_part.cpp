// The part of a host that uses oneTBB itself.
#include <dlfcn.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/version.h>

#include <atomic>

/// Runs a loop, and gives the path of the library that served it, or null if the loop went wrong.
extern "C" const char* use_onetbb() {
  std::atomic<int> count = 0;
  tbb::parallel_for(0, 100'000, [&](int /*index*/) { ++count; });
  Dl_info info{};
  dladdr(TBB_runtime_version(), &info);
  return count == 100'000 ? info.dli_fname : nullptr;
}
