// Functions of several ops, run on given values between guard bytes.
#pragma once

#include "comparison.hpp"
#include "layouts.hpp"

namespace tenon::cli {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensors&)>;

/// A call of the op with the case's attributes. It borrows both.
Function call_of(const Op& op, const Case& call);

/// A write to an input or to its guard bytes is a Fault.
Outputs outputs_of(const Function& function, const Place& place, std::span<const Values> inputs,
                   Layout layout = Layout::contiguous);

/// The same, unless the function refuses the inputs.
std::optional<Outputs> try_outputs_of(const Function& function, const Place& place,
                                      std::span<const Values> inputs);

Tensor frozen(const Place& place, const Values& values);

}  // namespace tenon::cli
