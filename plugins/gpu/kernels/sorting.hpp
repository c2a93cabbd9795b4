// The sort, for kernels that build on it.
#pragma once

#include "backend/gpu.hpp"
#include "kernels/sorting_parameters.cuh"
#include "kernels/whole_call.hpp"

namespace tenon::gpu {

Encoding encoding_of(DType dtype);

/// Sorts the places that `indices` name along `axis`, into the call's scratch memory. The rows are
/// in row-major order. Keys and positions have the dtype `width`, which is int32 or int64.
KeyedRows sort_places(const WholeCall& call, const TenonTensor& indices, int axis,
                      const IndexedAxis& indexed, DType width);

}  // namespace tenon::gpu
