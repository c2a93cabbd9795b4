// Each rule makes the same calls on every rank, so that its own gradient does too.
#include "gradients.hpp"

#include <tenon/gradient.hpp>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/runtime.hpp>

namespace tenon::mpi {
namespace {

/// Deals out the gradient of a whole reduction. Ranks that tie for an extreme share it equally.
Tensor share_of(const Tensor& grad, const Tensor& own, std::string_view reduction,
                const Tensor& ticket) {
  if (reduction == "sum") return grad;
  const Tensor extreme =
      call_recorded(Collective::all_reduce, own, {.reduction = reduction}, ticket);
  const Tensor ties = logical_or(own == extreme, isnan(own));
  const DType exact = grad.dtype() == DType::float64 ? DType::float64 : DType::float32;
  return where(ties, grad / call_recorded(Collective::all_reduce, astype(ties, exact), {}, ticket),
               0);
}

}  // namespace

Tensor call_recorded(Collective collective, const Tensor& x, const Settings& settings,
                     const Tensor& ticket) {
  // The rule saves this input, and not x, which only an extreme's gradient needs.
  const Tensor operand = settings.reduction != "sum" ? x.detach() : Tensor();
  return call(recorded_op, {x, operand, ticket},
              {{"op", name_of(collective)},
               {"reduction", settings.reduction},
               {"root", settings.root},
               {"split_axis", settings.split_axis},
               {"concat_axis", settings.concat_axis}})
      .front();
}

Tensor gradient_of(Collective collective, const Settings& settings, const Tensor& grad,
                   const Tensor& operand, const Tensor& ticket) {
  const auto exchanged = [&](Collective adjoint) {
    return call_recorded(adjoint, grad,
                         {.split_axis = settings.concat_axis, .concat_axis = settings.split_axis},
                         ticket);
  };
  switch (collective) {
    case Collective::all_reduce:
      return share_of(exchanged(Collective::all_reduce), operand, settings.reduction, ticket);
    case Collective::reduce_scatter:
      return share_of(exchanged(Collective::all_gather), operand, settings.reduction, ticket);
    case Collective::broadcast: {
      // From the op, so that a captured graph suits every rank.
      const Tensor rank = grad.runtime().call("mpi.rank", {}, {{"device", grad.device()}}).front();
      return where(rank == settings.root, exchanged(Collective::all_reduce), 0);
    }
    case Collective::all_gather: return exchanged(Collective::reduce_scatter);
    default: return exchanged(Collective::all_to_all);
  }
}

}  // namespace tenon::mpi
