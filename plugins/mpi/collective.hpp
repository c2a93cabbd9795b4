// One rank's side of a collective call on a tensor. What fails here fails on every rank.
#pragma once

#include <string_view>
#include <tenon/plugin/shapes.hpp>

#include "communicator.hpp"

namespace tenon::mpi {

/// A call's attributes, as they were given.
struct Settings {
  std::string_view reduction = "sum";
  std::int64_t root = 0;
  std::int64_t split_axis = 0;
  std::int64_t concat_axis = 0;
  bool backward = false;
};

/// A checked call.
struct Plan {
  Request request;
  TensorSpec result;
};

/// It involves the other ranks only if the call is wrong.
Plan make_plan(Communicator& ranks, Collective collective, const Tensor& x,
               const Settings& settings);

struct Outcome {
  Tensor result;
  /// A 0-d tensor, if it was asked for.
  Tensor ticket;
};

/// On any device, through host memory. `shown` is the ticket that a backward call shows.
Outcome carry_out(Communicator& ranks, Plan plan, const Tensor& x, bool gives_ticket = false,
                  const Tensor& shown = {});

}  // namespace tenon::mpi
