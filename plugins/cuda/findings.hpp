// What kernels and libraries find wrong with the matrices of a batch, and the error for it.
#pragma once

#include <cstdint>
#include <tenon/runtime.hpp>
#include <vector>

#include "support/matrix_failures.hpp"

namespace tenon::cuda {

inline Shape batch_of(const Tensor& matrices) {
  return std::span(matrices.raw()->shape, static_cast<std::size_t>(matrices.ndim() - 2));
}

/// For each of some failures, an int on the device for each matrix, which is zero unless it has
/// that. A matrix's first failure counts, and a null one is no error.
class Findings {
 public:
  Findings(const Tensor& matrices, std::vector<support::Failure> failures)
      : batch_(batch_of(matrices)),
        count_(matrices.size() / (matrices.size(-1) * matrices.size(-2))),
        failures_(std::move(failures)),
        // A config may disable int32, but not the dtype in use, whose elements are no smaller.
        memory_(matrices.runtime().zeros({std::ssize(failures_) * count_}, matrices.dtype(),
                                         matrices.device())) {}

  int* operator[](int failure) const {
    return static_cast<int*>(memory_.raw()->data) + (failure * count_);
  }

  /// Waits for the stream, and throws for the first matrix with an error. The matrices were
  /// broadcast from `input`, which has this `name`.
  void raise(const char* name, const Tensor& input) const {
    std::vector<int> found(memory_.size() * size_of(memory_.dtype()) / sizeof(int));
    check(tenon_tensor_read(memory_.raw(), memory_.raw()->dtype, found.data()));
    for (std::int64_t matrix = 0; matrix < count_; ++matrix) {
      std::size_t failure = 0;
      while (failure < failures_.size() && found[(failure * count_) + matrix] == 0) ++failure;
      if (failure == failures_.size() || failures_[failure] == nullptr) continue;
      const Shape own = batch_of(input);
      support::fail_for_matrix(name, own, support::index_within(own, batch_, matrix),
                               failures_[failure]);
    }
  }

 private:
  Shape batch_;
  std::int64_t count_;
  std::vector<support::Failure> failures_;
  Tensor memory_;
};

}  // namespace tenon::cuda
