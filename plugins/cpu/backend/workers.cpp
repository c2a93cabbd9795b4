// Where helpers get their threads: all of the plugin's use of oneTBB.
#include "backend/workers.hpp"

#include <oneapi/tbb/cache_aligned_allocator.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include "backend/helper.hpp"

// These are null unless the process runs under ThreadSanitizer.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);  // NOLINT(*-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_release(void* address);  // NOLINT(*-identifier-naming)

namespace tenon::cpu {

struct Workers::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

int Workers::thread_limit() {
  return static_cast<int>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
}

std::shared_ptr<Helper> Workers::make_helper() {
  return std::allocate_shared<Helper>(tbb::cache_aligned_allocator<Helper>());
}

Workers::Workers(int count) : arena_(std::make_unique<Arena>(count + 1)) {}

Workers::~Workers() = default;

void Workers::start(const std::shared_ptr<Helper>& helper) {
  if (__tsan_release != nullptr) __tsan_release(helper.get());
  arena_->enqueue([helper] {
    if (__tsan_acquire != nullptr) __tsan_acquire(helper.get());
    helper->serve();
  });
}

}  // namespace tenon::cpu
