// What kernels leave to an op's definition because no one dtype holds both inputs.
#pragma once

#include <algorithm>
#include <tenon/dtype.hpp>

namespace tenon::support {

inline bool mixes_integers_with_floats(DType a, DType b) {
  return dtypes::integer.contains(std::min(a, b)) && dtypes::floating.contains(std::max(a, b));
}

}  // namespace tenon::support
