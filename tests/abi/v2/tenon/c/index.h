/* The C ABI for indexing several axes at once, by NumPy's rules. */
#ifndef TENON_C_INDEX_H
#define TENON_C_INDEX_H

#include <tenon/c/base.h>

typedef int32_t TenonIndexKind;
enum {
  /** `start:stop:step`. A zeroed TenonIndex is the whole axis. */
  TENON_INDEX_SLICE = 0,
  TENON_INDEX_INTEGER = 1,  /**< The index `start`. The axis is dropped. */
  TENON_INDEX_NEW_AXIS = 2, /**< Adds an axis of size 1. */
  TENON_INDEX_ELLIPSIS = 3, /**< All the axes that the other items leave. */
  TENON_INDEX_TENSOR = 4    /**< Integers for one axis, or a bool mask for as many as it has. */
};

/** Which numbers of a slice are given. */
enum { TENON_INDEX_HAS_START = 1, TENON_INDEX_HAS_STOP = 2, TENON_INDEX_HAS_STEP = 4 };

/** One item of an index. Negative numbers count from the end. */
typedef struct TenonIndex {
  TenonIndexKind kind;
  uint32_t flags;
  int64_t start;
  int64_t stop;
  int64_t step;
  TenonTensor* tensor; /**< Borrowed. On the indexed tensor's device, or on "cpu". */
} TenonIndex;

/** `tensor[items]`: a view, unless an item is a tensor. Gradients flow through it. */
TENON_API TenonError* tenon_index(TenonTensor* tensor, const TenonIndex* items, size_t count,
                                  TenonTensor** result);
/** `tensor[items] = source`, which is broadcast and converted as by tenon_copy. Of several values
 *  for one place, the last wins. */
TENON_API TenonError* tenon_index_write(TenonTensor* tensor, const TenonIndex* items, size_t count,
                                        TenonTensor* source);

#endif
