// Checking a collective call, and arranging its tensors as the buffers that MPI moves.
#include "collective.hpp"

#include <tenon/ops/axes.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/manipulation.hpp>
#include <tenon/ops/views.hpp>
#include <tenon/runtime.hpp>

namespace tenon::mpi {
namespace {

/// Runs `step`, and shares its failure with the other ranks, which would else wait for this one.
template <class Step>
void together(Communicator& ranks, const Request& request, const Step& step) {
  try {
    check(guard(step));
  } catch (const Error& error) {
    ranks.refuse(request, error);
  }
}

Reduction reduction_for(std::string_view name, DType dtype) {
  const auto* found = std::ranges::find(reduction_names, name);
  if (found == reduction_names.end()) {
    throw Error(ErrorCode::invalid_argument,
                R"(the reduction must be "sum", "min" or "max", not ")" + std::string(name) + '"');
  }
  const auto reduction = static_cast<Reduction>(found - reduction_names.begin());
  if (reduction != Reduction::sum && dtypes::complex.contains(dtype)) {
    throw Error(ErrorCode::dtype, to_string(dtype) + " has no order, and so no " + *found);
  }
  return reduction;
}

/// Completes the request, and returns the result's shape.
Shape settle(Request& request, const Settings& settings, int size) {
  const std::string of_ranks = std::to_string(size) + (size == 1 ? " rank" : " ranks");
  request.reduction = reduction_for(settings.reduction, request.dtype);
  request.root = settings.root;
  if (request.root < 0 || request.root >= size) {
    throw Error(ErrorCode::out_of_range,
                "the root " + std::to_string(request.root) + " is out of range for " + of_ranks);
  }
  Shape shape = request.shape();
  if (request.collective == Collective::all_gather && shape.empty()) shape = {1};
  if (request.splits()) {
    request.split_axis = normalize_axis(settings.split_axis, shape.size());
    if (shape[request.split_axis] % size != 0) {
      throw Error(ErrorCode::shape, "axis " + std::to_string(request.split_axis) + " of " +
                                        to_string(shape) + " does not divide among " + of_ranks);
    }
    shape[request.split_axis] /= size;
  }
  if (request.joins()) {
    request.concat_axis = normalize_axis(settings.concat_axis, shape.size());
    if (shape[request.concat_axis] > INT64_MAX / size) {
      throw Error(ErrorCode::shape, to_string(shape) + " is too long to join from " + of_ranks);
    }
    shape[request.concat_axis] *= size;
  }
  return shape;
}

/// The axis that goes first in both buffers, so that each rank's part is one run of bytes.
std::int64_t leading_axis(const Request& request) {
  return request.joins() ? request.concat_axis : request.split_axis;
}

Shape with_axis_first(Shape shape, std::int64_t axis) {
  if (axis != 0) std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
  return shape;
}

Tensor input_buffer(const Request& request, const Tensor& input, int size) {
  const Tensor x = input.to(Cpu{});
  const std::int64_t lead = leading_axis(request);
  if (!request.splits() || request.split_axis == lead) {
    return contiguous(lead == 0 ? x : moveaxis(x, lead, 0));
  }
  const std::vector<std::int64_t> lengths(size, x.size(request.split_axis) / size);
  std::vector<Tensor> parts = split(x, lengths, request.split_axis);
  for (Tensor& part : parts) part = moveaxis(part, lead, 0);
  return contiguous(concat(parts));
}

std::span<std::byte> bytes_of(const Tensor& buffer) {
  if (!buffer.defined()) return {};
  return {static_cast<std::byte*>(buffer.raw()->data), buffer.size() * size_of(buffer.dtype())};
}

}  // namespace

Plan make_plan(Communicator& ranks, Collective collective, const Tensor& x,
               const Settings& settings) {
  Request request{.collective = collective,
                  .dtype = x.dtype(),
                  .ndim = static_cast<std::uint16_t>(x.ndim()),
                  .needs_gradient = x.requires_grad(),
                  .backward = settings.backward};
  std::ranges::copy(x.shape(), request.sizes.begin());
  Shape shape;
  together(ranks, request, [&] { shape = settle(request, settings, ranks.membership().size); });
  return {request, {shape, x.dtype()}};
}

Outcome carry_out(Communicator& ranks, Plan plan, const Tensor& x, bool gives_ticket,
                  const Tensor& shown) {
  Request& request = plan.request;
  const Membership& place = ranks.membership();
  const std::int64_t lead = leading_axis(request);
  Tensor input;
  Tensor output;
  Tensor result;
  Tensor number;
  Tensor ticket;
  const auto on_device = [&](const Tensor& host) {
    return x.device() == Cpu{} ? host : x.runtime().empty(host.shape(), host.dtype(), x.device());
  };
  // All memory is found before the ranks agree to go ahead.
  together(ranks, request, [&] {
    if (request.collective != Collective::broadcast || request.root == place.rank) {
      input = input_buffer(request, x, place.size);
      check(tenon_tensor_access(input.raw(), 0));
    }
    const Shape shape = with_axis_first(plan.result.shape, lead);
    output = x.runtime().empty(shape, x.dtype(), Cpu{});
    result = on_device(output);
    if (shown.defined()) request.ticket = shown.item<std::int64_t>();
    if (!gives_ticket) return;
    number = x.runtime().empty({}, DType::int64, Cpu{});
    ticket = on_device(number);
  });
  const std::int64_t count = ranks.run(request, bytes_of(input), bytes_of(output));
  if (result.raw() != output.raw()) copy(result, output);
  if (gives_ticket) *number.data<std::int64_t>() = count;
  if (ticket.raw() != number.raw()) copy(ticket, number);
  return {lead == 0 ? result : moveaxis(result, 0, lead), ticket};
}

}  // namespace tenon::mpi
