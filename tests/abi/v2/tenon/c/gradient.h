/* The C ABI of reverse-mode gradients. */
#ifndef TENON_C_GRADIENT_H
#define TENON_C_GRADIENT_H

#include <tenon/c/base.h>

/** Whether gradients flow to the tensor: it is a leaf that asked, or was computed from one. */
TENON_API int32_t tenon_tensor_requires_grad(const TenonTensor* tensor);
/** Makes a floating or complex tensor a leaf that needs a gradient, or undoes that. No other
 *  thread may use the tensor meanwhile. */
TENON_API TenonError* tenon_tensor_set_requires_grad(TenonTensor* tensor, int32_t required);
/** What backward passes have accumulated in a leaf, or NULL. */
TENON_API TenonError* tenon_tensor_grad(TenonTensor* tensor, TenonTensor** result);
/** Replaces a leaf's gradient. NULL clears it. */
TENON_API TenonError* tenon_tensor_set_grad(TenonTensor* tensor, TenonTensor* gradient);

/** Whether this thread records. */
TENON_API int32_t tenon_grad_enabled(void);
/** Switches recording on or off for this thread, and returns what it was. It starts on. */
TENON_API int32_t tenon_set_grad_enabled(int32_t enabled);

enum {
  TENON_BACKWARD_RETAIN_GRAPH = 1, /**< Keep saved values, for another pass. */
  TENON_BACKWARD_CREATE_GRAPH = 2  /**< Record the pass too, for higher orders. It retains. */
};

typedef struct TenonBackward {
  size_t size;
  TenonTensor* const* outputs;
  /** The gradient of the loss by each output. NULL, for the array or a member, stands for 1 and
   *  needs a real output of one element. */
  TenonTensor* const* output_gradients;
  size_t output_count;
  uint64_t flags;
} TenonBackward;

/** Adds to the gradient of every leaf that the outputs were computed from. */
TENON_API TenonError* tenon_backward(const TenonBackward* pass);
/** Writes the gradient by each input to `results` and touches no leaf. Where the outputs do not
 *  depend on an input, that is zeros. */
TENON_API TenonError* tenon_grad(const TenonBackward* pass, TenonTensor* const* inputs,
                                 size_t input_count, TenonTensor** results);

#endif
