// The collectives' gradients. The loss is the sum of all ranks' losses.
//
// A collective that is recorded runs as the op mpi.collective, which also gives its ticket: its
// number among the calls of its ranks. The calls of its gradient show that ticket, so ranks whose
// backward passes reach different collectives do not agree. It is a tensor, so that a captured
// graph gets a new one on every run.
#pragma once

#include <tenon/tensor.hpp>

#include "collective.hpp"

namespace tenon::mpi {

inline constexpr const char* recorded_op = "mpi.collective";

/// Calls that op. `ticket` is that of the call whose gradient this one is part of, if any.
Tensor call_recorded(Collective collective, const Tensor& x, const Settings& settings,
                     const Tensor& ticket = {});

/// `operand` is x, for a min or a max.
Tensor gradient_of(Collective collective, const Settings& settings, const Tensor& grad,
                   const Tensor& operand, const Tensor& ticket);

}  // namespace tenon::mpi
