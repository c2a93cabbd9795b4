// Decides how a file holds each parameter, so that those that view one buffer stay tied.
#pragma once

#include <string>
#include <tenon/files.hpp>
#include <vector>

#include "core/names.hpp"

namespace tenon::graph::file {

struct StoredParameter {
  std::string name;
  Tensor tensor;
  bool requires_grad = false;
  /// Its "view" or "derived" as a member of a JSON object, or empty if its elements are stored.
  std::string tie{};
};

struct StoredParameters {
  /// The graph's own, and then the tensors that tied ones pass their gradients to, if those are
  /// none.
  std::vector<StoredParameter> parameters;
  /// The memory of views that no one parameter holds.
  std::vector<NamedTensor> buffers;
};

/// What it adds has none of the names in `names` or `inputs`.
StoredParameters find_ties(const std::vector<Tensor>& parameters, const core::Names& names,
                           const core::Names& inputs);

}  // namespace tenon::graph::file
