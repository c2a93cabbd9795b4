// Views and copies of tensors, by the runtime's own copy.
#include "kernels/stacks.hpp"

#include <limits>
#include <string>
#include <tenon/plugin/shapes.hpp>
#include <tenon/runtime.hpp>
#include <utility>

namespace tenon::lapack {
namespace {

/// A dense tensor, with a spare row after it for the library to read.
Tensor allocate(const Runtime& runtime, const Shape& shape, DType dtype) {
  if (!is_overread(dtype) || shape.empty()) return runtime.empty(shape, dtype, Cpu{});
  Strides strides = shape;
  std::int64_t count = 1;
  bool overflows = false;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = count;
    overflows |= __builtin_mul_overflow(count, shape[axis], &count);
  }
  if (overflows || __builtin_add_overflow(count, shape[-1], &count)) throw std::bad_alloc();
  return strided_view(runtime.empty({count}, dtype, Cpu{}), {shape, dtype}, strides);
}

}  // namespace

Int narrow(std::int64_t size, const char* what) {
  if (std::in_range<Int>(size)) return static_cast<Int>(size);
  throw Error(ErrorCode::unsupported, "the matrices are too large for LAPACK: they need " +
                                          std::string(what) + " of " + std::to_string(size) +
                                          " elements, and its integers end at " +
                                          std::to_string(std::numeric_limits<Int>::max()));
}

Shape batch_of(const Tensor& x) {
  const Shape shape = x.shape();
  narrow(std::max(shape[-2], shape[-1]), "an axis");
  return std::span(shape.data(), shape.size() - 2);
}

Shape extended(Shape batch, const Shape& sizes) {
  for (const std::int64_t size : sizes) batch.push_back(size);
  return batch;
}

Tensor transposed(const Tensor& x) {
  Shape shape = x.shape();
  Strides strides = x.strides();
  std::swap(shape[-2], shape[-1]);
  std::swap(strides[-2], strides[-1]);
  return strided_view(x, {shape, x.dtype()}, strides);
}

Tensor as_columns(const Tensor& x) {
  return strided_view(x, {extended(x.shape(), 1), x.dtype()}, extended(x.strides(), 1));
}

bool is_dense(const Tensor& x) {
  const auto address = reinterpret_cast<std::uintptr_t>(x.raw()->data);
  return x.is_contiguous() && address % size_of(real_dtype(x.dtype())) == 0;
}

Tensor dense_copy(const Tensor& x, DType dtype, const Shape& batch) {
  Tensor result = allocate(x.runtime(), extended(batch, {x.size(-2), x.size(-1)}), dtype);
  copy(result, x);
  return result;
}

Staged::Staged(const Tensor& output)
    : output_(output),
      dense_(is_dense(output) && !is_overread(output.dtype())
                 ? output
                 : allocate(output.runtime(), output.shape(), output.dtype())) {}

Staged::Staged(const Tensor& output, const Tensor& source) : Staged(output) {
  copy(dense_, source);
}

void Staged::deliver() const {
  if (dense_.raw() != output_.raw()) copy(output_, dense_);
}

}  // namespace tenon::lapack
