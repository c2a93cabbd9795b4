// The derivatives of a whole function: in one direction, or all of them.
#pragma once

#include "graph/transform/mapping.hpp"

namespace tenon::graph {

struct ValuesAndTangents {
  dispatch::Tensors values;
  dispatch::Tensors tangents;
};

/// There is a direction for each argument, null for one that is held still.
ValuesAndTangents jvp(const TensorFunction& function, dispatch::TensorSpan arguments,
                      dispatch::TensorSpan directions);

/// Of the one result, by the first argument.
Tensor jacobian(const TensorFunction& function, dispatch::TensorSpan arguments);

}  // namespace tenon::graph
