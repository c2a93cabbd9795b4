/* The C ABI of streams and events. On a device that works synchronously, they are always idle.
 *
 * Work is queued on the calling thread's current stream for the device. The runtime orders the
 * uses of one storage across streams, so events serve only to order work that it does not see.
 */
#ifndef TENON_C_STREAM_H
#define TENON_C_STREAM_H

#include <tenon/c/base.h>

typedef struct TenonStream TenonStream;
typedef struct TenonEvent TenonEvent;

TENON_API TenonError* tenon_stream_new(TenonRuntime* runtime, const TenonDevice* device,
                                       TenonStream** result);
/** Borrows a stream of the host's, such as a CUstream, which must outlive the handle. */
TENON_API TenonError* tenon_stream_wrap(TenonRuntime* runtime, const TenonDevice* device,
                                        void* native, TenonStream** result);
/** The calling thread's current stream: the last one entered, or else the device's default. */
TENON_API TenonError* tenon_stream_current(TenonRuntime* runtime, const TenonDevice* device,
                                           TenonStream** result);
TENON_API void tenon_stream_retain(TenonStream* stream);
/** The last release waits for the stream's work. */
TENON_API void tenon_stream_release(TenonStream* stream);

/** The backend's own handle. */
TENON_API void* tenon_stream_native(const TenonStream* stream);
/** Makes the stream current for this thread and its device, until the matching leave. */
TENON_API TenonError* tenon_stream_enter(TenonStream* stream);
/** Undoes this thread's latest enter. */
TENON_API void tenon_stream_leave(void);
/** Blocks until the work queued so far is done. */
TENON_API TenonError* tenon_stream_synchronize(TenonStream* stream);
/** Makes an event that is done once the work queued so far is. */
TENON_API TenonError* tenon_stream_record(TenonStream* stream, TenonEvent** result);
/** Work queued from now on starts after `event`, which may be of any device. */
TENON_API TenonError* tenon_stream_wait(TenonStream* stream, TenonEvent* event);

TENON_API TenonError* tenon_event_done(TenonEvent* event, int32_t* result);
TENON_API TenonError* tenon_event_synchronize(TenonEvent* event);
TENON_API void tenon_event_retain(TenonEvent* event);
TENON_API void tenon_event_release(TenonEvent* event);

#endif
