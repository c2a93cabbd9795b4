// IndexFaults: the records in which kernels note an index that is out of range.
#pragma once

#include <tenon/c/backend.h>

#include <mutex>
#include <vector>

#include "backend/driver.hpp"

namespace tenon::gpu {

struct IndexFault;

/// Each device has one for each of the runtime's slots for errors. Any thread may use it.
class IndexFaults {
 public:
  explicit IndexFaults(Driver& driver) : driver_(driver), records_(driver.device_count()) {}
  IndexFaults(const IndexFaults&) = delete;
  IndexFaults& operator=(const IndexFaults&) = delete;
  ~IndexFaults();

  /// For the kernels that a call queues.
  [[nodiscard]] IndexFault* record_for(TenonCall& call);
  /// Throws, once, what has been noted in a slot.
  void raise(int device, int slot);

 private:
  Driver& driver_;
  std::mutex mutex_;
  /// In pinned memory, from a device's first use.
  std::vector<IndexFault*> records_;
};

}  // namespace tenon::gpu
