// The collectives' gradient rules. The loss is the sum of all ranks' losses.
#pragma once

#include <cstdint>
#include <string_view>
#include <tenon/tensor.hpp>

namespace tenon::mpi {

Tensor all_reduce_gradient(const Tensor& grad, const Tensor& x, std::string_view reduction);
Tensor broadcast_gradient(const Tensor& grad, std::int64_t root);
Tensor all_gather_gradient(const Tensor& grad, std::int64_t axis);
Tensor reduce_scatter_gradient(const Tensor& grad, const Tensor& x, std::int64_t axis,
                               std::string_view reduction);
Tensor all_to_all_gradient(const Tensor& grad, std::int64_t split_axis, std::int64_t concat_axis);

}  // namespace tenon::mpi
