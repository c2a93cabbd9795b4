// A call of attention or of its gradient, as a batch of matrices.
#pragma once

#include <array>
#include <tenon/dtype.hpp>

#include "kernels/attention_parameters.cuh"
#include "kernels/whole_call.hpp"

namespace tenon::gpu {

struct AttentionCall {
  using Batch = Axes<AttentionOperand::count + 1>;

  [[nodiscard]] const Tensor& operator[](AttentionOperand::Name name) const {
    return tensors[name];
  }

  /// The queries have the dtype of the result, and the keys that of the values.
  std::array<Tensor, AttentionOperand::count> tensors;
  /// In row-major order. Grouped heads are two axes.
  Batch batch;
  Attention job;
};

/// Returns false if the driver has no library that takes it. See Driver::attend for its NaNs.
bool attend_in_library(const WholeCall& call, const AttentionCall& attention);

}  // namespace tenon::gpu
