// ProfileScope: times one op, backward rule, copy or fused program for the running profiles.
#include "core/profile_scope.hpp"

namespace tenon::core {
namespace {

/// It leaves a kernel's late error for the host's own next wait.
void wait_for(DeviceState& device) {
  if (device.backend().queues_work() && !device.backend().inherited()) {
    Marker(*device.queue()).synchronize();
  }
}

/// An axis that is broadcast counts once.
std::uint64_t bytes_in(ProfileScope::TensorSpan tensors) {
  std::uint64_t sum = 0;
  for (const TenonTensor* tensor : tensors) {
    if (tensor == nullptr || tensor->count == 0) continue;
    std::uint64_t bytes = size_of(DType{tensor->dtype});
    for (std::int32_t axis = 0; axis < tensor->rank; ++axis) {
      if (tensor->strides[axis] != 0) bytes *= static_cast<std::uint64_t>(tensor->shape[axis]);
    }
    sum += bytes;
  }
  return sum;
}

}  // namespace

thread_local ProfileScope::Timing* ProfileScope::innermost = nullptr;

void ProfileScope::begin(const TenonRuntime& runtime, const RowKey<std::string_view>& key,
                         DeviceState& worker) {
  if (thread_state.tracer != nullptr || thread_state.rehearses) return;
  // Work that was queued earlier is not this call's.
  wait_for(worker);
  timing_ = std::make_unique<Timing>(Timing{*runtime.profiler(), key, worker, innermost, {}});
  innermost = timing_.get();
  timing_->start = Clock::now();
}

void ProfileScope::record(TensorSpan reads, TensorSpan writes) {
  Timing& own = *timing_;
  wait_for(own.worker);
  const Clock::time_point end = Clock::now();
  const Clock::duration length = end - own.start;
  own.costs.calls = 1;
  own.costs.self = length - own.inside;
  own.costs.total = length - own.repeated;
  own.costs.bytes = bytes_in(reads) + bytes_in(writes);
  own.profiler.add(own.key, own.start, end, own.costs, own.server);
  own.inside = own.repeated = length;
  leave();
}

void ProfileScope::leave() noexcept {
  const std::unique_ptr<const Timing> own = std::move(timing_);
  innermost = own->outer;
  // An op may use another runtime, whose profiles are not these.
  Timing* parent = own->outer;
  while (parent != nullptr && &parent->profiler != &own->profiler) parent = parent->outer;
  if (parent == nullptr) return;
  parent->inside += own->inside;
  if (std::get<Activity>(own->key) == Activity::copy) {
    parent->costs.copies += own->costs.calls;
    parent->costs.copied_bytes += own->costs.bytes;
  }
  Timing* same = parent;
  while (same != nullptr && same->key != own->key) same = same->outer;
  if (same != nullptr) same->repeated += own->repeated;
}

}  // namespace tenon::core
