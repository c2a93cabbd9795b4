// What lies behind a TenonTensor, and the ways to make one.
#pragma once

#include <tenon/tensor.hpp>

#include "core/history.hpp"
#include "core/layout.hpp"
#include "core/runtime.hpp"

namespace tenon::core {

/// One output of a history.
struct Origin {
  detail::Handle<History, History::retain, History::release> history;
  std::size_t output = 0;
};

/// Its shape and strides follow it in the same allocation.
struct TensorState : TenonTensor {
  References references;
  DeviceState* place = nullptr;
  /// Null for a tensor that only describes another.
  Storage* storage = nullptr;
  /// Empty unless gradients flow to the tensor.
  Origin origin;
  bool keeps_runtime = true;
  /// It stands for a value of a function that is being captured, and has no elements.
  bool is_placeholder = false;

  [[nodiscard]] DType type() const noexcept { return DType{dtype}; }
  [[nodiscard]] bool is_contiguous() const noexcept {
    return (flags & TENON_TENSOR_CONTIGUOUS) != 0;
  }
  /// Whether it has elements that never change, and needs no gradient.
  [[nodiscard]] bool is_constant() const noexcept {
    return (flags & TENON_TENSOR_FROZEN) != 0 && !is_placeholder && !requires_grad();
  }
  [[nodiscard]] bool requires_grad() const noexcept { return origin.history.get() != nullptr; }
};

inline TensorState& state(TenonTensor* tensor) { return *static_cast<TensorState*>(tensor); }
inline TensorState& state(const Tensor& tensor) { return state(tensor.raw()); }

/// A tensor argument. It is an error if there is none, or it has no elements to read.
TensorState& checked_tensor(TenonTensor* tensor, const char* name);

/// A new tensor. `strides`, if given, must be a permutation's: without gaps or negative steps.
Tensor allocate(TenonRuntime& runtime, DeviceState& device, DType dtype, Extents shape,
                const std::int64_t* strides = nullptr);

/// A tensor over the host's memory. With null `strides` it is row-major.
Tensor borrow(TenonRuntime& runtime, DeviceState& device, DType dtype, Extents shape,
              const std::int64_t* strides, const TenonLoan& loan);

/// A tensor that has no memory. It is not marked contiguous, as what it stands for may not be.
Tensor placeholder(TenonRuntime& runtime, DeviceState& device, DType dtype, Extents shape);

/// A view that the caller knows to stay inside the storage. It has no history.
Tensor view(const TensorState& base, DType dtype, Extents shape, const std::int64_t* strides,
            std::int64_t byte_offset = 0);

/// The same view, without the history.
inline Tensor alias(const TensorState& base) {
  return view(base, base.type(), shape_of(base), base.strides);
}

/// The same as a constant. The caller knows that nobody will write into it.
inline Tensor frozen_alias(const TensorState& base) {
  Tensor constant = alias(base);
  constant.raw()->flags |= TENON_TENSOR_READ_ONLY | TENON_TENSOR_FROZEN;
  return constant;
}

/// `base` itself if it has the shape, or else a view that repeats it.
Tensor broadcast(TensorState& base, Extents shape);

/// The shape, dtype and device alone, by default row-major. It keeps neither the memory nor the
/// runtime alive.
Tensor describe(const TensorState& base, const std::int64_t* strides = nullptr);

/// Fails if the tensor is read-only or overlaps itself.
void check_writable(const TensorState& tensor);

/// Orders a use of the tensor on `queue` after the earlier uses that it must follow.
inline void order_read(const TensorState& tensor, const std::shared_ptr<Queue>& queue) {
  if (&tensor.place->backend() == &queue->backend()) tensor.storage->uses.read(queue);
}
inline void order_write(const TensorState& tensor, const std::shared_ptr<Queue>& queue) {
  if (&tensor.place->backend() == &queue->backend()) tensor.storage->uses.write(queue);
}

/// For work that reads one tensor and writes another: a late error of the first concerns both.
inline void pass_on_error_slots(const TensorState& read, const TensorState& written) noexcept {
  const ErrorSlots slots = read.storage->error_slots.load(std::memory_order_relaxed);
  if (slots != 0 && &read.place->backend() == &written.place->backend())
    written.storage->error_slots |= slots;
}

}  // namespace tenon::core
