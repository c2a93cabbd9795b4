// Small tensors for tests, and their elements for comparison.
#pragma once

#include <numeric>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::test {

using Numbers = std::vector<double>;

/// 0, 1, 2, ... in row-major order.
inline Tensor counting(const Runtime& runtime, const Shape& shape, DType dtype = DType::float32,
                       const Device& device = Cpu{}) {
  Tensor result = runtime.empty(shape, dtype, device);
  Numbers numbers(static_cast<std::size_t>(result.size()));
  std::iota(numbers.begin(), numbers.end(), 0);
  copy(result, runtime.wrap(numbers.data(), shape));
  return result;
}

inline Numbers values(const Tensor& x) { return x.to_vector<double>(); }

inline Tensor transposed(const Tensor& x) { return permute_dims(x, {1, 0}); }

/// A float64 leaf.
inline Tensor variable(const Runtime& runtime, const Numbers& numbers) {
  Tensor result = runtime.asarray(numbers);
  result.set_requires_grad(true);
  return result;
}

}  // namespace tenon::test
