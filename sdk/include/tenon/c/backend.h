/* The C ABI for backends: devices, memory, streams, the elementwise engine and copy handlers. */
#ifndef TENON_C_BACKEND_H
#define TENON_C_BACKEND_H

#include <tenon/c/base.h>
#include <tenon/c/plugin.h>
#include <tenon/c/runtime.h>

/** Makes one value of a program from earlier ones. */
typedef struct TenonStep {
  const TenonKernel* kernel; /**< NULL for a cast of the one operand. */
  const TenonValue* attributes;
  const int32_t* operands;
  int32_t operand_count;
  TenonDType dtype;  /**< Of the value that it makes. */
  const TenonOp* op; /**< The kernel's, which names and describes the attributes. */
} TenonStep;

/** Elementwise work. Its values are numbered: first the inputs, then one for each step.
 *
 *  The outputs share one shape, which is not empty, and the inputs broadcast to it. An input is on
 *  the outputs' device, or is a 0-d tensor on "cpu" that must be read before returning. An output
 *  overlaps an input only if each element lies exactly on its counterpart. */
typedef struct TenonProgram {
  size_t size;
  TenonTensor* const* inputs;
  size_t input_count;
  const TenonStep* steps;
  size_t step_count;
  TenonTensor* const* outputs;
  const int32_t* output_values; /**< For each output, a step's value that has its dtype. */
  size_t output_count;
  void* stream;
} TenonProgram;

/** A type of device. Only `device_type`, `device_count`, `allocate` and `deallocate` are needed.
 *  Any thread may call its functions. The runtime caches memory and enforces limits above them. */
typedef struct TenonBackend {
  size_t size;
  const char* device_type; /**< Up to 11 lower-case letters, digits and underscores. */
  int32_t device_count;
  void* state;
  /** Runs after all its memory and streams are gone, or if the plugin is rejected. */
  void (*destroy)(void* state);
  /** A line on the device for people. The text lives as long as `state`. */
  const char* (*describe)(void* state, int32_t device);

  /** At least one byte, aligned to 64. Running out is TENON_ERROR_OUT_OF_MEMORY. */
  TenonError* (*allocate)(void* state, int32_t device, size_t bytes, void** result);
  /** No queued work uses the memory any more. `bytes` is what was asked for. */
  void (*deallocate)(void* state, int32_t device, void* memory, size_t bytes);

  /* A backend that queues its work has all eight of these, and a synchronous one has none.
   * The runtime also waits where it cannot report an error, as when it frees memory. So a fault in
   * queued work must be reported by every later wait for that stream or its later events. */
  TenonError* (*stream_new)(void* state, int32_t device, void** result);
  void (*stream_destroy)(void* state, int32_t device, void* stream);
  TenonError* (*stream_synchronize)(void* state, int32_t device, void* stream);
  /** The event may be of another device of this backend, and be destroyed right afterwards. */
  TenonError* (*stream_wait)(void* state, int32_t device, void* stream, void* event);
  TenonError* (*event_record)(void* state, int32_t device, void* stream, void** result);
  TenonError* (*event_done)(void* state, int32_t device, void* event, int32_t* result);
  TenonError* (*event_synchronize)(void* state, int32_t device, void* event);
  void (*event_destroy)(void* state, int32_t device, void* event);

  /** The elementwise engine. It may return TENON_ERROR_DECLINED before it writes anything, and the
   *  runtime then calls the program's ops one by one. */
  TenonError* (*run_program)(void* state, const TenonProgram* program);

  /** For "cpu": the thread pool behind tenon_parallel_for. See also `survives_fork`. */
  TenonError* (*parallel_for)(void* state, int64_t count, int64_t grain, TenonRangeFunction body,
                              void* body_state);
  int64_t thread_count;

  /** For a GPU that compiles Tenon's dialect of C++: what tenon_call_launch does. Such a backend
   *  gets the kernels for "gpu", and its engine takes steps with `source`, not `tile`. */
  TenonError* (*launch)(void* state, int32_t device, void* stream, const TenonLaunch* launch);
  /** Gives, once, an error in finished work that has not stopped the device, such as an index out
   *  of range. The runtime asks after each wait whose caller can be told. */
  TenonError* (*take_error)(void* state, int32_t device);

  /** Unless this is set, a forked child never calls `parallel_for`. */
  int64_t survives_fork;
  /** How much of each device the process can have, or zero if that is unknown. By default the
   *  runtime caches nothing that would take it past half of this. */
  uint64_t memory_bytes;
  /** The runtime cuts blocks of 2 MiB and more at multiples of 64 KiB. With this it gives back each
   *  part alone, and without it waits until the whole block is free. */
  void (*deallocate_part)(void* state, int32_t device, void* memory, size_t bytes);
  /** After the cache was emptied: gives the system what `deallocate` has kept. */
  void (*trim)(void* state, int32_t device);
  /** If set, `allocate` gives and `deallocate` takes a handle, as in OpenCL, Vulkan and Metal. The
   *  `data` of a tensor is then no address: ask for its TenonBlock. A block has under 1 TiB. */
  int64_t memory_is_handles;

  /** As `take_error`, for an error that is noted in a slot from tenon_call_error_slot. */
  TenonError* (*take_slot_error)(void* state, int32_t device, int32_t slot);
  /** For a backend that compiles its kernels on first use. It calls `body`, in which this thread
   *  gives a plan's steps to its engine, its plugin's kernels and its copy handlers, on memory that
   *  is not initialised. Those queue nothing and read nothing, but note what they would compile, so
   *  that the backend can then compile it all at once. */
  TenonError* (*rehearse)(void* state, TenonError* (*body)(void* body_state), void* body_state);
  /** A line for people on each library that it uses or lacks, and then NULL, as `index` counts from
   *  zero. The text lives as long as `state`. */
  const char* (*describe_library)(void* state, int32_t index);
} TenonBackend;

enum { TENON_ERROR_SLOTS = 64 };

/** From a kernel whose queued work may meet an error that does not stop the device: the slot, below
 *  TENON_ERROR_SLOTS, in which its backend is to note that. The error then reaches the calling
 *  thread, and whoever first fetches what was computed from that thread's such calls. */
TENON_API TenonError* tenon_call_error_slot(TenonCall* call, int32_t* result);

/** Takes over `backend->state`, even on failure. */
TENON_API TenonError* tenon_register_backend(TenonRegistry* registry, const TenonBackend* backend);

/** A place in a device's memory. Where that has addresses, `handle` is one and `offset` is zero. */
typedef struct TenonBlock {
  void* handle;    /**< What `allocate` gave, or a host has lent. NULL for an empty tensor. */
  uint64_t offset; /**< In bytes. Several tensors may lie in one block. */
} TenonBlock;

/** Where the element at index 0 of every axis lies. */
TENON_API TenonError* tenon_tensor_block(const TenonTensor* tensor, TenonBlock* result);
/** The same for scratch memory or derived state on the call's device. */
TENON_API TenonError* tenon_call_block(TenonCall* call, const void* memory, TenonBlock* result);

enum {
  /** The handler only moves bytes: it gets contiguous tensors of one dtype. With two of these, to
   *  and from "cpu", the runtime composes every other copy that involves the device. */
  TENON_COPY_BYTES = 1,
  /** The handler is done with the host's memory when it returns, so the runtime need not wait. */
  TENON_COPY_STAGED = 2
};

typedef struct TenonCopyHandler {
  size_t size;
  const char* source_device_type;
  const char* target_device_type;
  TenonDTypeSet source_dtypes;
  TenonDTypeSet target_dtypes;
  int32_t priority; /**< As for kernels. */
  uint32_t flags;
  void* state;
  /** The tensors have one shape, which is not empty, and do not overlap. `stream` is the target
   *  device's, or the source's if the target is on "cpu"; the runtime waits for it when host memory
   *  is involved, unless the copy is staged. May return TENON_ERROR_DECLINED before it writes
   * anything. */
  TenonError* (*run)(void* state, const TenonTensor* target, const TenonTensor* source,
                     void* stream);
} TenonCopyHandler;

TENON_API TenonError* tenon_register_copy(TenonRegistry* registry, const TenonCopyHandler* handler);

#endif
