// The matrices of attention's tensors.
#pragma once

#include <array>
#include <span>
#include <tenon/shape.hpp>

#include "matmul/product.hpp"
#include "matmul/trailing.hpp"

namespace tenon::cpu {

/// The matrices of one of attention's tensors, by the leading axes of the result.
class Stack {
 public:
  /// A null tensor has null data. An axis that is shorter than the result's repeats each index.
  /// Without `has_matrices`, the tensor has the leading axes alone, and each element is a matrix.
  Stack(const TenonTensor* x, const TenonTensor& result, bool has_matrices = true)
      : dtype_(DType{(x != nullptr ? x : &result)->dtype}), rank_(result.rank - 2) {
    Trailing axes(x);
    first_.data = x != nullptr ? static_cast<std::byte*>(x->data) : nullptr;
    first_.column_stride = axes.next(has_matrices);
    first_.row_stride = axes.next(has_matrices);
    for (int i = 0; i < rank_; ++i) {
      const std::int64_t count = result.shape[rank_ - 1 - i];
      const std::int64_t stride = axes.next();
      batch_[i] = {count, stride != 0 ? count / x->shape[x->rank - (has_matrices ? 3 : 1) - i] : 1,
                   stride};
    }
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Block<std::byte> first() const { return first_; }
  [[nodiscard]] Block<const std::byte> first_to_read() const {
    return {first_.data, first_.row_stride, first_.column_stride};
  }
  [[nodiscard]] Factor rows() const {
    return {first_.data, dtype_, first_.row_stride, first_.column_stride};
  }
  [[nodiscard]] Factor columns() const {
    return {first_.data, dtype_, first_.column_stride, first_.row_stride};
  }

  /// A matrix from one of its rows on.
  [[nodiscard]] Block<std::byte> at(std::int64_t matrix, std::int64_t row = 0) const {
    return {first_.data + offset(matrix, row), first_.row_stride, first_.column_stride};
  }

  /// The bytes from the first element to a row of a matrix.
  [[nodiscard]] std::int64_t offset(std::int64_t matrix, std::int64_t row = 0) const {
    std::int64_t bytes = row * first_.row_stride;
    for (const auto& [count, repeats, stride] : std::span(batch_).first(rank_)) {
      bytes += matrix % count / repeats * stride;
      matrix /= count;
    }
    return bytes;
  }

 private:
  struct Axis {
    std::int64_t count;
    std::int64_t repeats;
    std::int64_t stride;
  };

  DType dtype_;
  int rank_;
  Block<std::byte> first_{};
  std::array<Axis, max_rank> batch_;
};

}  // namespace tenon::cpu
