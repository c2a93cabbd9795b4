// Forward mode: tangents carried through recorded calls.
#pragma once

#include "autograd/node.hpp"

namespace tenon::graph {

/// The same elements, as a tensor from which nothing has been computed yet. Gradients flow through
/// it to `x`, if that needs them, and else end at a hidden leaf.
Tensor new_variable(const Tensor& x);

/// The tangent of each output, given those of some variables, or undefined if none arrives there.
/// The calls between them keep their saved values. It is recorded if the thread records.
dispatch::Tensors push_forward(dispatch::TensorSpan variables, dispatch::TensorSpan tangents,
                               dispatch::TensorSpan outputs);

}  // namespace tenon::graph
