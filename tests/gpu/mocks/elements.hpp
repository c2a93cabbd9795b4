// Reads and writes the real elements of the mocks' tensors as doubles.
#pragma once

#include <cstdint>
#include <tenon/cast.hpp>

extern "C" {
#include "mock.h"
int mock_current_device();
}

namespace mock {

using tenon::DType;

template <class Visit>
void with_element(void* data, DType dtype, std::int64_t index, const Visit& visit) {
  switch (dtype) {
    case DType::float16: return visit(static_cast<tenon::float16*>(data)[index]);
    case DType::bfloat16: return visit(static_cast<tenon::bfloat16*>(data)[index]);
    case DType::float32: return visit(static_cast<float*>(data)[index]);
    default: return visit(static_cast<double*>(data)[index]);
  }
}

inline double load(const void* data, DType dtype, std::int64_t index) {
  double value = 0;
  with_element(const_cast<void*>(data), dtype, index,
               [&](auto element) { value = tenon::cast<double>(element); });
  return value;
}

/// While a test has set "is_wrong", that is what each result is.
inline void store(void* data, DType dtype, std::int64_t index, double value) {
  const double error = mock_read("is_wrong") != 0 ? 1 : 0;
  with_element(data, dtype, index,
               [&]<class T>(T& element) { element = tenon::cast<T>(value + error); });
}

/// Whether the current device holds so many elements.
inline bool is_on_device(const void* data, DType dtype, std::int64_t count) {
  return mock_owner(mock_memory, data, count * size_of(dtype)) == mock_current_device();
}

}  // namespace mock
