// How a kernel tells the host of an index out of range, without stopping the device.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// Notes `index`, which has its own integer type, unless a fault is waiting for the host already.
/// `fault` is what IndexFaults gave. The caller goes on, and must not use the index.
template <class Index>
TENON_DEVICE void note_index_fault(IndexFault* fault, Index index, int64 axis, int64 axis_size) {
  volatile IndexFault& record = *fault;
  if (record.state != IndexFault::clear) return;
#if defined(TENON_CUDA) || defined(TENON_HIP)
  if (atomicCAS(&fault->state, IndexFault::clear, IndexFault::claimed) != IndexFault::clear) return;
#endif
  record.is_unsigned = static_cast<Index>(-1) > Index{0} ? 1 : 0;
  record.index = static_cast<int64>(index);
  record.axis = axis;
  record.axis_size = axis_size;
#if defined(TENON_CUDA) || defined(TENON_HIP)
  // The host may look while this kernel runs, after a wait for another stream.
  __threadfence_system();
#endif
  record.state = IndexFault::complete;
}

}  // namespace tenon::gpu
