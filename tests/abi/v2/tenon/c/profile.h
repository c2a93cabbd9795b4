/* The C ABI of profiles: where a runtime's time goes, as a table and as a trace.
 *
 * A profile records the calls of all threads that start and end while it runs. Any thread may use
 * it at any time, and several may run at once. It does not keep its runtime alive, and stays
 * readable after that has ended.
 */
#ifndef TENON_C_PROFILE_H
#define TENON_C_PROFILE_H

#include <tenon/c/base.h>

typedef struct TenonProfile TenonProfile;

typedef struct TenonProfileOptions {
  size_t size;
  /** The most calls that the trace keeps, or 0 for a million. The table counts them all. */
  uint64_t trace_limit;
} TenonProfileOptions;

/** While any profile runs, each call waits for its device. `options` may be NULL. */
TENON_API TenonError* tenon_profile_start(TenonRuntime* runtime, const TenonProfileOptions* options,
                                          TenonProfile** result);
/** Ends the recording for good. Stopping again does nothing. */
TENON_API void tenon_profile_stop(TenonProfile* profile);
TENON_API void tenon_profile_retain(TenonProfile* profile);
/** The last release stops it. */
TENON_API void tenon_profile_release(TenonProfile* profile);

/** The table so far, as text to print. Free it with tenon_text_free. */
TENON_API TenonError* tenon_profile_table(TenonProfile* profile, char** result);
/** The same table as JSON, with exact numbers. Free it with tenon_text_free. */
TENON_API TenonError* tenon_profile_json(TenonProfile* profile, char** result);
/** Saves the trace so far, atomically, in the JSON format that Perfetto and Chrome open. */
TENON_API TenonError* tenon_profile_save_trace(TenonProfile* profile, const char* path);

#endif
