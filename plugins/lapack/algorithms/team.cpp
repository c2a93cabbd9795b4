// Deals tasks out to the runtime's threads.
#include "algorithms/team.hpp"

#include <atomic>

#include "library/floating_point.hpp"

namespace tenon::lapack {

void Team::share(std::int64_t count, const std::function<void(std::int64_t, int)>& task) const {
  std::atomic<std::int64_t> next = 0;
  const auto work = [&](std::int64_t member, std::int64_t /*end*/) {
    const DefaultFloatingPoint floating_point;
    const Library::SingleThreaded single_threaded(*library_);
    for (std::int64_t index = next++; index < count; index = next++) {
      task(index, static_cast<int>(member));
    }
  };
  context_.parallel_for(std::min<std::int64_t>(count, threads_), 1, work);
}

}  // namespace tenon::lapack
