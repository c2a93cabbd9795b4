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

/// On any device, through host memory.
Tensor carry_out(Communicator& ranks, const Plan& plan, const Tensor& x);

}  // namespace tenon::mpi
