/* The C ABI of transforms: forward mode, Jacobians, and mapping a function over an axis. They nest
 * with each other, with backward passes and with compiled functions. */
#ifndef TENON_C_TRANSFORMS_H
#define TENON_C_TRANSFORMS_H

#include <tenon/c/compile.h>

/** Calls the function, and gives its results and their derivatives in a direction. `directions`
 *  has one tensor for each argument, of its shape, or NULL to hold that one still. */
TENON_API TenonError* tenon_jvp(const TenonFunctionCall* call, TenonTensor* const* directions,
                                TenonTensorList* results, TenonTensorList* tangents);

/** The derivative of each element of the function's one result by each element of its first
 *  argument, which is real. The result's axes come first. */
TENON_API TenonError* tenon_jacobian(const TenonFunctionCall* call, TenonTensor** result);

/** In place of an axis: each call gets the whole argument. */
#define TENON_NOT_MAPPED INT64_MIN

typedef struct TenonMapOptions {
  size_t size;
  /** For each argument the axis to map over, or TENON_NOT_MAPPED. With NULL, each one's first. */
  const int64_t* in_axes;
  int64_t out_axis;   /**< Where that axis stands in the results. */
  int64_t chunk_size; /**< The most slices that are computed at once, or 0 for all. */
} TenonMapOptions;

/** What calling the function on each slice of its arguments, and stacking the results, would give.
 *  It runs once on placeholders, and then on each slice only if it cannot be captured or it writes.
 *  `options` may be NULL. */
TENON_API TenonError* tenon_vmap(const TenonFunctionCall* call, const TenonMapOptions* options,
                                 TenonTensorList* results);

#endif
