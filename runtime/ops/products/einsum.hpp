// einsum's definition in other ops.
#pragma once

#include <string_view>
#include <tenon/tensor.hpp>
#include <vector>

namespace tenon::ops {

Tensor einsum_definition(const std::vector<Tensor>& operands, std::string_view subscripts);

}  // namespace tenon::ops
