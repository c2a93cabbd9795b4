// Each rule makes the same calls on every rank, so that its own gradient does too.
#include "gradients.hpp"

#include <tenon/gradient.hpp>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/runtime.hpp>

namespace tenon::mpi {
namespace {

/// The mark keeps it from pairing with a forward call of a rank that has left this gradient out.
Tensor call_backward(const char* op, const Tensor& x, Attributes attributes = {}) {
  attributes.emplace_back("backward", true);
  return call(op, {x}, attributes).front();
}

/// Deals out the gradient of a whole reduction. Ranks that tie for an extreme share it equally.
Tensor share_of(const Tensor& grad, const Tensor& x, std::string_view reduction) {
  if (reduction == "sum") return grad;
  const Tensor own = x.detach();
  const Tensor extreme = call_backward("mpi.all_reduce", own, {{"reduction", reduction}});
  const Tensor ties = logical_or(own == extreme, isnan(own));
  const DType exact = grad.dtype() == DType::float64 ? DType::float64 : DType::float32;
  return where(ties, grad / call_backward("mpi.all_reduce", astype(ties, exact)), 0);
}

}  // namespace

Tensor all_reduce_gradient(const Tensor& grad, const Tensor& x, std::string_view reduction) {
  return share_of(call_backward("mpi.all_reduce", grad), x, reduction);
}

Tensor broadcast_gradient(const Tensor& grad, std::int64_t root) {
  // From the op, so that a captured graph suits every rank.
  const Tensor rank = grad.runtime().call("mpi.rank", {}, {{"device", grad.device()}}).front();
  return where(rank == root, call_backward("mpi.all_reduce", grad), 0);
}

Tensor all_gather_gradient(const Tensor& grad, std::int64_t axis) {
  return call_backward("mpi.reduce_scatter", grad, {{"axis", axis}});
}

Tensor reduce_scatter_gradient(const Tensor& grad, const Tensor& x, std::int64_t axis,
                               std::string_view reduction) {
  return share_of(call_backward("mpi.all_gather", grad, {{"axis", axis}}), x, reduction);
}

Tensor all_to_all_gradient(const Tensor& grad, std::int64_t split_axis, std::int64_t concat_axis) {
  return call_backward("mpi.all_to_all", grad,
                       {{"split_axis", concat_axis}, {"concat_axis", split_axis}});
}

}  // namespace tenon::mpi
