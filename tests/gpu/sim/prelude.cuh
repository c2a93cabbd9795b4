// Comes before each kernel on the simulated GPU, and gives it what a vendor's compiler has built
// in.
#pragma once

#include "machine.hpp"

extern "C" void* memcpy(void*, const void*, unsigned long);
#define memcpy __builtin_memcpy

// Accessor then needs no library, and traps at a bad index.
#define __HIPCC_RTC__
#include <tenon/accessor.hpp>
#undef __HIPCC_RTC__

extern "C" {
__attribute__((visibility("default"))) extern tenon::sim::Module tenon_module;
// The linker's bounds of the variables that have no initial value.
__attribute__((visibility("hidden"))) extern char __bss_start[], _end[];
}

namespace tenon {

inline int thread_index() { return tenon_module.machine->thread; }
inline int block_size() { return tenon_module.machine->threads; }
inline long block_index() { return tenon_module.machine->block; }
inline long block_count() { return tenon_module.machine->blocks; }
inline void barrier(int line) { tenon_module.machine->barrier(line); }
inline unsigned long ballot(bool condition) { return tenon_module.machine->ballot(condition); }

namespace gpu {
inline unsigned shuffle_word(unsigned word, int lane) {
  return tenon_module.machine->shuffle(word, lane);
}
}  // namespace gpu

namespace sim {

/// How the record of each of UBSan's checks begins.
struct Place {
  const char* file;
  unsigned line;
};

// These checks call the simulator, as the kernel has no sanitizer's library.
#define TENON_SIM_FAULT(check, what)                                                        \
  extern "C" __attribute__((used)) inline void __ubsan_handle_##check(const Place* place) { \
    tenon_module.machine->fault(what, place->file, place->line);                            \
  }
TENON_SIM_FAULT(type_mismatch_v1, "a misaligned access")
TENON_SIM_FAULT(out_of_bounds, "an index outside an array")
TENON_SIM_FAULT(shift_out_of_bounds, "a shift by too many bits")
TENON_SIM_FAULT(add_overflow, "a signed overflow")
TENON_SIM_FAULT(sub_overflow, "a signed overflow")
TENON_SIM_FAULT(mul_overflow, "a signed overflow")
TENON_SIM_FAULT(negate_overflow, "a signed overflow")
TENON_SIM_FAULT(divrem_overflow, "a signed overflow")

}  // namespace sim
}  // namespace tenon

/// Comes after the kernel.
#define TENON_SIM_MODULE                                                                          \
  tenon::sim::Module tenon_module = {                                                             \
      nullptr, __bss_start, _end,                                                                 \
      [](const void* parameter) { tenon_entry(*static_cast<const TenonArguments*>(parameter)); }, \
      sizeof(TenonArguments)};
