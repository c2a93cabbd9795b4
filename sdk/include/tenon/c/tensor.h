/* The C ABI of tensors: making them, viewing them and copying between them. */
#ifndef TENON_C_TENSOR_H
#define TENON_C_TENSOR_H

#include <tenon/c/base.h>

enum {
  TENON_TENSOR_CONTIGUOUS = 1, /**< Row-major, without gaps. */
  TENON_TENSOR_READ_ONLY = 2,
  TENON_TENSOR_FROZEN = 4 /**< Read-only, and nobody else changes the memory either. */
};

/** A reference-counted view of a storage. Only the library makes one, and these members never
 *  change afterwards, so read them freely. */
struct TenonTensor {
  size_t size;
  void* data; /**< The element at index 0 of every axis, in the device's memory. */
  const int64_t* shape;
  const int64_t* strides; /**< In elements; any may be negative or zero. */
  int64_t count;          /**< The product of `shape`. */
  int32_t rank;
  TenonDType dtype;
  TenonDevice device;
  TenonRuntime* runtime;
  uint64_t flags;
};

/** How elements lie in memory. */
typedef struct TenonLayout {
  size_t size;
  TenonDType dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /**< In elements, or NULL for row-major. */
} TenonLayout;

/** Memory that a host lends to a tensor. */
typedef struct TenonLoan {
  size_t size;
  /** The element at index 0 of every axis, aligned for its dtype. Where a device's memory is
   *  handles, the handle of a block that starts with that element. */
  void* data;
  const TenonDevice* device; /**< Where it is. NULL means "cpu" here. */
  uint32_t flags;            /**< TENON_TENSOR_READ_ONLY, TENON_TENSOR_FROZEN or 0. */
  /** If set, runs once no tensor and no queued work uses the memory. */
  void (*deleter)(void* state);
  void* deleter_state;
} TenonLoan;

/** Makes a row-major tensor whose elements are not initialised. */
TENON_API TenonError* tenon_tensor_empty(TenonRuntime* runtime, TenonDType dtype, int32_t rank,
                                         const int64_t* shape, const TenonDevice* device,
                                         TenonTensor** result);
/** Makes a tensor over the host's memory, without a copy. */
TENON_API TenonError* tenon_tensor_wrap(TenonRuntime* runtime, const TenonLayout* layout,
                                        const TenonLoan* loan, TenonTensor** result);
/** Views `base`'s storage in any layout that stays inside it, from `byte_offset` past
 *  `base->data`. Gradients do not flow through this, as they do through the view ops. */
TENON_API TenonError* tenon_tensor_view(TenonTensor* base, const TenonLayout* layout,
                                        int64_t byte_offset, TenonTensor** result);
/** A 1-d view, in `tensor`'s dtype, of the whole buffer behind it. */
TENON_API TenonError* tenon_tensor_storage(TenonTensor* tensor, TenonTensor** result);
/** The same view, but one that does not keep the runtime alive. A plugin that keeps a tensor in
 *  its state must keep this, or the runtime, which owns that state, would never end. */
TENON_API TenonError* tenon_tensor_keep_in_plugin(TenonTensor* tensor, TenonTensor** result);

/** A tensor with TENON_TENSOR_FROZEN and no history: a view if `tensor` has that flag, or else a
 *  row-major copy. Kernels may keep what they derive from it, and graphs take it for a constant. */
TENON_API TenonError* tenon_tensor_freeze(TenonTensor* tensor, TenonTensor** result);

TENON_API void tenon_tensor_retain(TenonTensor* tensor);
TENON_API void tenon_tensor_release(TenonTensor* tensor);

/** Announces direct use of `tensor->data`. The device's current stream waits for earlier work on
 *  it. With `writing`, it counts as one write, and fails for a read-only tensor or a recorded
 *  result. From then on gradients save copies of the storage, whose later writes go unseen. */
TENON_API TenonError* tenon_tensor_access(TenonTensor* tensor, int32_t writing);

/** Writes `source`, broadcast, into `target`: any dtypes, layouts and devices. */
TENON_API TenonError* tenon_copy(TenonTensor* target, TenonTensor* source);
/** Writes the elements as `dtype`, in row-major order, to host memory that has room for them. */
TENON_API TenonError* tenon_tensor_read(TenonTensor* tensor, TenonDType dtype, void* elements);
/** The reverse: fills `tensor` from elements of `dtype` in host memory, in row-major order. */
TENON_API TenonError* tenon_tensor_write(TenonTensor* tensor, TenonDType dtype,
                                         const void* elements);
/** Readable text; a large tensor is summarised. */
TENON_API TenonError* tenon_tensor_format(TenonTensor* tensor, char** result);

#endif
