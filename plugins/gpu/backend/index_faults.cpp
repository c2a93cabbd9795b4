// IndexFaults: the records in which kernels note an index that is out of range.
#include "backend/index_faults.hpp"

#include <atomic>
#include <memory>
#include <string>

#include "dialect/base.cuh"

namespace tenon::gpu {

IndexFaults::~IndexFaults() {
  for (int device = 0; device < std::ssize(records_); ++device) {
    if (records_[device] != nullptr) driver_.deallocate_pinned(device, records_[device]);
  }
}

IndexFault* IndexFaults::record_for(TenonCall& call) {
  const std::int32_t slot = detail::result_of<tenon_call_error_slot>(&call);
  const std::scoped_lock lock(mutex_);
  IndexFault*& records = records_[call.device.index];
  if (records == nullptr) {
    records = static_cast<IndexFault*>(
        driver_.allocate_pinned(call.device.index, TENON_ERROR_SLOTS * sizeof(IndexFault)));
    std::uninitialized_value_construct_n(records, int{TENON_ERROR_SLOTS});
  }
  return records + slot;
}

void IndexFaults::raise(int device, int slot) {
  const std::scoped_lock lock(mutex_);
  if (records_[device] == nullptr) return;
  IndexFault& fault = records_[device][slot];
  const std::atomic_ref state(fault.state);
  if (state.load(std::memory_order_acquire) != IndexFault::complete) return;
  const std::string index = fault.is_unsigned != 0
                                ? std::to_string(static_cast<std::uint64_t>(fault.index))
                                : std::to_string(fault.index);
  const std::string message = "index " + index + " is out of range for axis " +
                              std::to_string(fault.axis) + " of size " +
                              std::to_string(fault.axis_size);
  state.store(IndexFault::clear, std::memory_order_release);
  throw Error(ErrorCode::out_of_range, message);
}

}  // namespace tenon::gpu
