/* The C ABI of runtimes: configuration, plugins, memory and threads. */
#ifndef TENON_C_RUNTIME_H
#define TENON_C_RUNTIME_H

#include <tenon/c/base.h>

/** A value that a host hands to a plugin, such as a handle of another library's. */
typedef struct TenonObject {
  const char* plugin;
  const char* name;
  const void* data; /**< Its bytes, which are copied. */
  size_t bytes;
} TenonObject;

typedef struct TenonRuntimeOptions {
  size_t size;
  const char* config_path; /**< A JSON config file, or */
  const char* config_text; /**< its text, or neither for the defaults. */
  /** Plugin files that take precedence over those in the plugin folders. A failure is an error. */
  const char* const* plugin_paths;
  size_t plugin_count;
  /** Receives warnings, from any thread. By default they go to standard error. */
  void (*log)(void* state, const char* message);
  void* log_state;
  /** Frees `log_state` when the runtime ends, or fails to start. */
  void (*log_destroy)(void* state);
  /** Each one's plugin must start and take it, unless the config disables that plugin. */
  const TenonObject* objects;
  size_t object_count;
} TenonRuntimeOptions;

/** Starts a runtime and loads its plugins. `options` may be NULL. */
TENON_API TenonError* tenon_runtime_new(const TenonRuntimeOptions* options, TenonRuntime** result);
TENON_API void tenon_runtime_retain(TenonRuntime* runtime);
/** A runtime ends once it, its tensors, its streams and its events have all been released. */
TENON_API void tenon_runtime_release(TenonRuntime* runtime);

/** Loads one more plugin, also while other threads compute. Loading a file again does nothing. */
TENON_API TenonError* tenon_runtime_load_plugin(TenonRuntime* runtime, const char* path);

/** Plugins, devices and defaults as JSON: what `tenon info --json` prints. */
TENON_API TenonError* tenon_runtime_info(TenonRuntime* runtime, char** result);
/** Every op as JSON: what `tenon ops --json` prints. */
TENON_API TenonError* tenon_runtime_ops(TenonRuntime* runtime, char** result);

TENON_API TenonDevice tenon_runtime_default_device(TenonRuntime* runtime);
/** The config's dtype for numbers of a kind from TENON_KIND_BOOL to TENON_KIND_COMPLEX. */
TENON_API TenonDType tenon_runtime_default_dtype(TenonRuntime* runtime, TenonKind kind);

/* Memory. Here and elsewhere, a NULL `device` is the default device. */

typedef struct TenonMemoryStatistics {
  size_t size;
  uint64_t used_bytes;   /**< Held by live tensors. */
  uint64_t peak_bytes;   /**< The highest that `used_bytes` has been. */
  uint64_t cached_bytes; /**< Free, but kept for reuse. */
  uint64_t limit_bytes;  /**< The bound on used plus cached bytes, or UINT64_MAX. */
  uint64_t allocations;  /**< Blocks that came from the backend. */
  uint64_t reuses;       /**< Blocks that came from the cache. */
} TenonMemoryStatistics;

/** Fills as much of `result` as its `size` says. */
TENON_API TenonError* tenon_memory_statistics(TenonRuntime* runtime, const TenonDevice* device,
                                              TenonMemoryStatistics* result);
/** Gives the device's cached memory back to its backend. */
TENON_API TenonError* tenon_memory_trim(TenonRuntime* runtime, const TenonDevice* device);

/* Random numbers */

/** Where the sequence stands from which ops without a seed draw: its seed, and how many tensors
 *  have been drawn from it. */
TENON_API TenonError* tenon_random_state(TenonRuntime* runtime, uint64_t* seed, uint64_t* draws);
TENON_API TenonError* tenon_random_set_state(TenonRuntime* runtime, uint64_t seed, uint64_t draws);
/** This process's number among those that train together. Each has dropout masks of its own. */
TENON_API uint64_t tenon_random_rank(TenonRuntime* runtime);
TENON_API void tenon_random_set_rank(TenonRuntime* runtime, uint64_t rank);

/* Threads */

typedef TenonError* (*TenonRangeFunction)(void* state, int64_t begin, int64_t end);

/** Calls `body` on disjoint ranges that cover [0, count), on the runtime's threads, and waits.
 *  Work is split no finer than about `grain`. Returns one of the errors that `body` gave. */
TENON_API TenonError* tenon_parallel_for(TenonRuntime* runtime, int64_t count, int64_t grain,
                                         TenonRangeFunction body, void* state);
/** The most threads that one tenon_parallel_for uses, its caller included. */
TENON_API int32_t tenon_thread_count(TenonRuntime* runtime);

#endif
