// Fills in the backend's C table.
#include "backend/backend.hpp"

#include <algorithm>
#include <string>
#include <tenon/detail/handle.hpp>

#include "backend/memory.hpp"
#include "backend/pool.hpp"
#include "engine/elementwise.hpp"

namespace tenon::cpu {
namespace {

struct Backend {
  explicit Backend(const BackendOptions& chosen)
      : options(chosen),
        description(std::to_string(chosen.thread_count) +
                    (chosen.thread_count == 1 ? " thread, " : " threads, ") +
                    std::string(name_of(chosen.target)) + " vectors"),
        pool(chosen.thread_count) {}

  BackendOptions options;
  std::string description;
  Pool pool;
};

Backend& self(void* state) { return *static_cast<Backend*>(state); }

}  // namespace

void register_backend(TenonRegistry* registry, const BackendOptions& options) {
  auto backend = detail::sized<TenonBackend>();
  backend.device_type = "cpu";
  backend.device_count = 1;
  backend.state = new Backend(options);
  backend.destroy = detail::destroy<Backend>;
  backend.describe = [](void* state, std::int32_t) { return self(state).description.c_str(); };
  backend.allocate = [](void* state, std::int32_t, std::size_t bytes, void** result) {
    *result = allocate(bytes, self(state).options.huge_pages);
    if (*result != nullptr) return static_cast<TenonError*>(nullptr);
    return tenon_error_new(TENON_ERROR_OUT_OF_MEMORY, "the system refused the memory");
  };
  backend.deallocate = [](void*, std::int32_t, void* memory, std::size_t bytes) {
    deallocate(memory, bytes);
  };
  backend.deallocate_part = [](void*, std::int32_t, void* memory, std::size_t bytes) {
    deallocate_part(memory, bytes);
  };
  backend.trim = [](void*, std::int32_t) { trim(); };
  backend.memory_bytes = std::min(options.memory_limit, physical_memory());
  backend.run_program = [](void* state, const TenonProgram* program) {
    return run_program(self(state).options.target, *program);
  };
  backend.parallel_for = [](void* state, std::int64_t count, std::int64_t grain,
                            TenonRangeFunction body, void* body_state) {
    return guard([&] { check(self(state).pool.parallel_for(count, grain, body, body_state)); });
  };
  backend.thread_count = options.thread_count;
  backend.survives_fork = 1;
  check(tenon_register_backend(registry, &backend));
}

}  // namespace tenon::cpu
