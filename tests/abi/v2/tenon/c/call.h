/* The C ABI for calling ops. */
#ifndef TENON_C_CALL_H
#define TENON_C_CALL_H

#include <tenon/c/base.h>

/** Stands for an op's name, in every runtime of the process. */
typedef uint32_t TenonOpId;

/** Interns a name, whether or not any runtime has such an op yet. Keep the id to call it fast.
 *  After 4096 names that no plugin had registered, a further one is TENON_ERROR_NOT_FOUND. */
TENON_API TenonError* tenon_op_id(const char* name, TenonOpId* result);

typedef struct TenonAttribute {
  const char* name;
  TenonValue value;
} TenonAttribute;

enum {
  /** Computes the op from its definition in other ops, whatever kernels it has. An op without a
   *  definition is then TENON_ERROR_UNSUPPORTED. */
  TENON_CALL_BY_DEFINITION = 1,
  /** Only the outputs' shapes and dtypes are wanted. Where a shape rule gives them, nothing is
   *  computed and their elements are not initialised. No gradient is recorded. */
  TENON_CALL_SHAPES_ONLY = 2
};

typedef struct TenonArguments {
  size_t size;
  TenonRuntime* runtime; /**< May be NULL if an input is a tensor. */
  TenonOpId op;
  /** Tensors, numbers, or none for an optional input. A list's members stand here one by one. */
  const TenonValue* inputs;
  size_t input_count;
  /** In any order. Those that have a default may be left out. */
  const TenonAttribute* attributes;
  size_t attribute_count;
  uint64_t flags;
} TenonArguments;

typedef struct TenonTensorList {
  TenonTensor** tensors;
  size_t count;
} TenonTensorList;

/** Calls an op that gives one tensor. */
TENON_API TenonError* tenon_call(const TenonArguments* arguments, TenonTensor** result);
/** Calls an op that gives any number of tensors. Release them with tenon_tensor_list_release. */
TENON_API TenonError* tenon_call_list(const TenonArguments* arguments, TenonTensorList* result);
/** Calls an op and writes its results into existing tensors of the right shapes. A target may
 *  have any layout, overlap the inputs, and have any dtype of the result's kind or a higher one. */
TENON_API TenonError* tenon_call_into(const TenonArguments* arguments, TenonTensor* const* targets,
                                      size_t target_count);

/** The dtype that arithmetic gives on some dtypes, tensors and numbers, not all of them numbers.
 *  Where a number raises the kind, the default is that of a tensor's runtime, if there is one. */
TENON_API TenonError* tenon_result_type(const TenonValue* values, size_t count, TenonDType* result);

/** Whether promotion takes `from` to `to`. It is 0 for an unknown dtype. */
TENON_API int32_t tenon_can_cast(TenonDType from, TenonDType to);

/** Makes a list that retains each of the tensors. */
TENON_API TenonError* tenon_tensor_list_new(TenonTensor* const* tensors, size_t count,
                                            TenonTensorList* result);
/** Releases the list and each tensor in it. */
TENON_API void tenon_tensor_list_release(TenonTensorList* list);

#endif
