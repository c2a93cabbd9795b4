// Trailing: reads the strides of a product's operands, in the order in which their axes line up.
#pragma once

#include <cstdint>

#include "matmul/product.hpp"

namespace tenon::cpu {

/// A tensor's axes, counted from the last, as they broadcast.
class Trailing {
 public:
  /// A null tensor has no axes.
  explicit Trailing(const TenonTensor* tensor)
      : tensor_(tensor),
        next_(tensor != nullptr && tensor->count != 0 ? tensor->rank : 0),
        element_size_(next_ != 0 ? bytes_of(DType{tensor->dtype}) : 0) {}

  /// The stride in bytes of the next axis, which it passes only if the tensor `has` it.
  std::int64_t next(bool has = true) {
    if (!has || next_ == 0) return 0;
    --next_;
    return tensor_->shape[next_] == 1 ? 0 : tensor_->strides[next_] * element_size_;
  }

 private:
  const TenonTensor* tensor_;
  int next_;
  std::int64_t element_size_;
};

}  // namespace tenon::cpu
