/* What the mock drivers share. They keep a device's memory in the host's, copy at once, and note
 * each breach of a rule that the vendor documents. They run only the kernels of nvrtc.cpp. */
#ifndef TENON_TESTS_GPU_MOCK_H
#define TENON_TESTS_GPU_MOCK_H

#include <stdbool.h>
#include <stddef.h>

enum { mock_device_count = 4 };

typedef enum {
  mock_memory,
  mock_pinned,
  mock_stream,
  mock_event,
  mock_module,
  mock_blas,
  mock_solver,
  mock_plan,
  mock_dnn
} MockKind;

/* For the mocks */

/** Counts a call, and gives the error that a test has ordered for it, or zero. */
int mock_enter(const char* function);
/** Notes `rule` as broken unless it `holds`, which is returned. */
bool mock_require(bool holds, const char* function, const char* rule);
/** Keeps a number for a test to read. */
void mock_note(const char* name, long long value);
/** If it is set, a mock compiler shows it each source. */
extern void (*mock_on_source)(const char* source);

/** Zeroed memory, aligned to 256, whose address is also the object's handle; or NULL. */
void* mock_make(MockKind kind, int device, size_t bytes);
/** Returns false unless the object is alive and starts there. */
bool mock_destroy(MockKind kind, void* object);
/** The device of the live object that holds all these bytes, or -1. */
int mock_owner(MockKind kind, const void* address, size_t bytes);
/** Whether a handle is the device's null stream, or one that was made on it. */
bool mock_is_stream_of(int device, const void* stream);

#define ENTER()                               \
  do {                                        \
    const int ordered = mock_enter(__func__); \
    if (ordered != 0) return ordered;         \
  } while (0)

/** The file defines REFUSAL, the error for a broken rule. */
#define REQUIRE(condition)                                                  \
  do {                                                                      \
    if (!mock_require((condition), __func__, #condition)) return (REFUSAL); \
  } while (0)

/* For the tests */

#ifndef __cplusplus
/** While it is set, no event is done. */
extern _Atomic bool mock_is_busy;
#endif

/** Makes the next `times` calls of a function fail. */
void mock_fail(const char* function, int error, int times);
/** A function's number of calls, or a noted number. */
long long mock_read(const char* name);
int mock_live_objects(void);
/** The first broken rule, or "". */
const char* mock_breach(void);
void mock_reset(void);

#endif
