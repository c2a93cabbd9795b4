/* Tenon's C ABI: all that libtenon exports, for hosts, plugins and other languages.
 *
 * Conventions:
 * - A function that can fail returns NULL on success, or a TenonError that the caller frees.
 *   After a failure, its results are unwritten and it has taken ownership of nothing, unless it
 *   says otherwise.
 * - Arguments are borrowed for the length of the call. A handle written to `result` is the
 *   caller's to release. Releasing or freeing NULL does nothing.
 * - A struct whose first member is `size` only ever grows at the end. Zero it, then set `size` to
 *   its sizeof; zero is the default of every other member. It has no padding at its end, so its
 *   size tells which members it has. In an array of them, the first one's size is the distance
 *   from each to the next. All other structs never change.
 * - Any thread may call any function. Text is UTF-8.
 */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/c/backend.h>
#include <tenon/c/base.h>
#include <tenon/c/call.h>
#include <tenon/c/compile.h>
#include <tenon/c/compiler.h>
#include <tenon/c/dynamic_graph.h>
#include <tenon/c/files.h>
#include <tenon/c/format.h>
#include <tenon/c/gradient.h>
#include <tenon/c/graph.h>
#include <tenon/c/index.h>
#include <tenon/c/plugin.h>
#include <tenon/c/profile.h>
#include <tenon/c/runtime.h>
#include <tenon/c/stream.h>
#include <tenon/c/tensor.h>
#include <tenon/c/transforms.h>

#endif
