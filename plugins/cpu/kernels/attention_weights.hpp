// The vector loop of attention: softmax of a row of scores, under a mask.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/dtype.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

/// Turns a row of scores into `count` weights. Only the first `seen` take part, and of those only
/// the ones that are not zero in `visible`, unless that is null. Both fill whole cache lines.
using WeighFunction = void (*)(std::byte* scores, const std::byte* visible, std::int64_t seen,
                               std::int64_t count);

/// For float32 or float64.
WeighFunction weigh_function(Target target, DType working);

}  // namespace tenon::cpu
