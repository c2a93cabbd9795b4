// The "cpu" device: its memory, its threads and its elementwise engine.
#pragma once

#include <tenon/c/plugin.h>

#include <cstdint>

#include "vector/target.hpp"

namespace tenon::cpu {

struct BackendOptions {
  int thread_count;
  std::int64_t memory_limit;  ///< That of the cgroup.
  bool huge_pages;
  Target target;
};

void register_backend(TenonRegistry* registry, const BackendOptions& options);

}  // namespace tenon::cpu
