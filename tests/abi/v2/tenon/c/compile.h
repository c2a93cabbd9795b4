/* The C ABI of compiled functions. */
#ifndef TENON_C_COMPILE_H
#define TENON_C_COMPILE_H

#include <tenon/c/base.h>
#include <tenon/c/call.h>

/** What has been compiled of one function: a graph for each form of arguments that it has met. */
typedef struct TenonCompiled TenonCompiled;

/** A function of tensors, and the arguments of one call. */
typedef struct TenonFunctionCall {
  size_t size;
  /** To be captured, it runs on placeholders, which have no elements. It makes `results` with
   *  tenon_tensor_list_new. */
  TenonError* (*function)(void* state, TenonTensor* const* arguments, size_t argument_count,
                          TenonTensorList* results);
  void* state;
  TenonTensor* const* arguments; /**< Any may be NULL. */
  size_t argument_count;
  /** Numbers, other than the arguments' forms, on which it depends what the function does. */
  const int64_t* key;
  size_t key_count;
} TenonFunctionCall;

typedef struct TenonCompileOptions {
  size_t size;
  /** How many graphs are kept, or 0 for 16. The one that has gone unused the longest makes room. */
  size_t cache_size;
} TenonCompileOptions;

/** Its graphs keep their runtimes alive. `options` may be NULL. */
TENON_API TenonError* tenon_compiled_new(const TenonCompileOptions* options,
                                         TenonCompiled** result);
TENON_API void tenon_compiled_retain(TenonCompiled* compiled);
TENON_API void tenon_compiled_release(TenonCompiled* compiled);

/** Runs the graph for the call, which is captured first if there is none. Every call through one
 *  TenonCompiled must be of the same function. */
TENON_API TenonError* tenon_compiled_call(TenonCompiled* compiled, const TenonFunctionCall* call,
                                          TenonTensorList* results);

#endif
