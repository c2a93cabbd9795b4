// Frame: the TenonCall that one of an op's functions gets, and what it hands back.
#pragma once

#include <boost/container/small_vector.hpp>
#include <tenon/plugin/shapes.hpp>
#include <vector>

#include "core/tensor.hpp"

namespace tenon::dispatch {

using Tensors = boost::container::small_vector<Tensor, 2>;
using Borrowed = boost::container::small_vector<TenonTensor*, 4>;
using Specs = boost::container::small_vector<TensorSpec, 1>;
using TensorSpan = std::span<TenonTensor* const>;

inline TensorSpan span_of(const Borrowed& tensors) { return {tensors.data(), tensors.size()}; }

inline Borrowed borrow_all(const Tensors& tensors) {
  Borrowed result;
  for (const Tensor& tensor : tensors) result.push_back(tensor.raw());
  return result;
}

/// Announces work on the device's current queue, and returns its native stream.
inline void* enqueue(core::DeviceState& device, TensorSpan reads, TensorSpan writes) {
  device.check_usable();
  if (!device.backend().queues_work()) return nullptr;
  const auto& queue = device.queue();
  for (TenonTensor* tensor : reads) {
    if (tensor == nullptr) continue;
    order_read(core::state(tensor), queue);
    for (TenonTensor* written : writes)
      pass_on_error_slots(core::state(tensor), core::state(written));
  }
  for (TenonTensor* tensor : writes) order_write(core::state(tensor), queue);
  return queue->native();
}

/// The function may only hand back what the frame has a place for.
struct Frame : TenonCall {
  Frame(TenonRuntime& owner, const TenonOp& record, core::DeviceState& where, TensorSpan tensors,
        const TenonValue* values) noexcept
      : TenonCall{sizeof(TenonCall),
                  &owner,
                  &record,
                  tensors.data(),
                  tensors.size(),
                  values,
                  record.attribute_count,
                  nullptr,
                  0,
                  nullptr,
                  where.name().raw(),
                  nullptr,
                  nullptr,
                  nullptr,
                  nullptr},
        place(where) {}

  /// Hides the arguments that the op has gained since that version of it.
  void show_as(const TenonOp& version) noexcept {
    input_count -= op->input_count - version.input_count;
    attribute_count = version.attribute_count;
    op = &version;
  }

  /// Makes it the frame of a kernel, and announces the work to the device's queue.
  void prepare_kernel(TensorSpan reads, TensorSpan writes) {
    outputs = writes.data();
    output_count = writes.size();
    is_kernel = true;
    stream = enqueue(place, reads, writes);
  }

  void run(const TenonCallback& callback) { check(callback.function(callback.state, this)); }

  core::DeviceState& place;
  bool is_kernel = false;
  Specs* declared = nullptr;
  Tensors* returned = nullptr;
  /// Memory that serves requests for scratch first, how much they have asked for with its
  /// alignment, and what was allocated for the others.
  std::span<std::byte> spare;
  std::size_t scratch_bytes = 0;
  std::vector<Tensor> scratch;
};

}  // namespace tenon::dispatch
