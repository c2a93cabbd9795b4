// What the simulator and a compiled kernel know of each other. It includes nothing.
#pragma once

namespace tenon::sim {

/// The thread that is running, and the ways in which it can stop.
struct Machine {
  int thread;
  int threads;
  long block;
  long blocks;
  void (*barrier)(int line);
  unsigned long (*ballot)(bool condition);
  unsigned (*shuffle)(unsigned word, int lane);
  /// Does not return.
  void (*fault)(const char* what, const char* file, unsigned line);
};

/// Each kernel exports one of these, as `tenon_module`.
struct Module {
  Machine* machine;
  /// The kernel's static variables, which are its shared memory.
  char* shared_begin;
  char* shared_end;
  /// Calls `tenon_entry` with its parameter.
  void (*run)(const void* parameter);
  unsigned long parameter_bytes;
};

}  // namespace tenon::sim
