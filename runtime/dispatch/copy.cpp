// Copies: the checks that every one gets, and routes where no handler serves it directly.
//
// A route goes through host memory. What crosses between a device and the host is contiguous, has
// no repeats, and has the narrower of the two dtypes if the device can convert.
#include "dispatch/copy.hpp"

#include "core/error.hpp"
#include "core/profile_scope.hpp"
#include "dispatch/tables.hpp"

namespace tenon::dispatch {
namespace {

using namespace core;

void transfer(TensorState& target, TensorState& source);

DeviceState& worker_for(const TensorState& target, const TensorState& source) {
  return target.place->is_host() ? *source.place : *target.place;
}

bool run_handler(const CopyRecord& handler, const TensorState& target, const TensorState& source) {
  target.place->check_usable();
  source.place->check_usable();
  DeviceState& worker = worker_for(target, source);
  const bool one_backend = &target.place->backend() == &source.place->backend();
  if (&source.place->backend() != &worker.backend()) {
    source.storage->uses.settle(source.place->backend());
  }
  if (!worker.backend().queues_work()) {
    return accepted(handler.run(handler.state, &target, &source, nullptr));
  }
  const std::shared_ptr<Queue>& queue = worker.queue();
  order_read(source, queue);
  order_write(target, queue);
  pass_on_error_slots(source, target);
  TenonError* error = handler.run(handler.state, &target, &source, queue->native());
  // Only a backend's own memory knows to wait for its queues. Even a handler that failed may have
  // queued some of its work.
  const bool staged = (handler.flags & TENON_COPY_STAGED) != 0 && source.place->is_host();
  if (!one_backend && !staged) {
    detail::Owner owner(error, tenon_error_free);
    queue->synchronize();
    worker.raise_late_error(source.place == &worker ? source.storage->error_slots.load() : 0);
    owner.dismiss();
  }
  return accepted(error);
}

bool try_handlers(const TensorState& target, const TensorState& source) {
  const bool plain =
      target.dtype == source.dtype && target.is_contiguous() && source.is_contiguous();
  ProfileScope scope(target, source, worker_for(target, source));
  const bool served = std::ranges::any_of(
      Dispatcher::of(target.runtime).tables().copies, [&](const CopyRecord* handler) {
        scope.note_server(handler->plugin);
        return (plain || !handler->moves_bytes_only()) &&
               handler->serves(target.place->name(), target.type(), source.place->name(),
                               source.type()) &&
               run_handler(*handler, target, source);
      });
  if (served) scope.finish({}, std::array<const TenonTensor*, 1>{&target});
  return served;
}

bool converts(const TensorState& on_device, DType to, DType from) {
  return converts_within(*on_device.runtime, *on_device.place, to, from);
}

/// A step of a route, for which there must be a handler.
void step(const TensorState& target, const TensorState& source) {
  if (!try_handlers(target, source)) {
    fail(ErrorCode::unsupported, "no handler copies {} on {} to {} on {}", source.type(),
         source.place->name(), target.type(), target.place->name());
  }
}

DType narrower(DType a, DType b) { return size_of(b) < size_of(a) ? b : a; }

/// The view with each broadcast axis cut to size 1.
Tensor without_repeats(const TensorState& tensor) {
  Shape shape(shape_of(tensor));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.strides[axis] == 0) shape[axis] = 1;
  }
  return view(tensor, tensor.type(), extents(shape), tensor.strides);
}

Tensor like(const TensorState& tensor, DeviceState& device, DType dtype) {
  return allocate(*tensor.runtime, device, dtype, shape_of(tensor));
}

/// Moves a contiguous tensor to or from the host.
Tensor cross(const TensorState& tensor, DeviceState& device) {
  Tensor result = like(tensor, device, tensor.type());
  step(state(result), tensor);
  return result;
}

/// The tensor, contiguous and in `dtype`, on its own device; or none if that device cannot do it.
Tensor pack(TensorState& tensor, DType dtype) {
  if (tensor.is_contiguous() && tensor.type() == dtype) return Tensor::share(&tensor);
  if (tensor.place->is_host()) return copy_of(tensor, *tensor.place, dtype);
  if (!converts(tensor, dtype, tensor.type())) return {};
  Tensor packed = like(tensor, *tensor.place, dtype);
  return try_handlers(state(packed), tensor) ? packed : Tensor();
}

/// Fetches all the bytes from a tensor's first to its last, and views them as the tensor does.
Tensor fetch_range(const TensorState& tensor, DeviceState& host) {
  const ByteRange range = byte_range(tensor);
  const std::int64_t count =
      (range.end - range.begin) / static_cast<std::int64_t>(size_of(tensor.type()));
  const Tensor fetched =
      cross(state(view(tensor, tensor.type(), {&count, 1}, nullptr, range.begin)), host);
  return view(state(fetched), tensor.type(), shape_of(tensor), tensor.strides, -range.begin);
}

void download(TensorState& target, TensorState& source) {
  const Tensor distinct = without_repeats(source);
  Tensor packed = pack(state(distinct), narrower(source.type(), target.type()));
  if (!packed.defined()) packed = pack(state(distinct), source.type());
  if (packed.defined() && packed.size() == target.count && try_handlers(target, state(packed))) {
    return;
  }
  const Tensor fetched = packed.defined() ? cross(state(packed), *target.place)
                                          : fetch_range(state(distinct), *target.place);
  step(target, state(broadcast(state(fetched), shape_of(target))));
}

/// For a device that only takes bytes. Its other elements must stay untouched, since other threads
/// may be writing them, so each run of neighbours crosses by itself.
void upload_in_runs(const TensorState& target, const TensorState& source) {
  // Both are first viewed in the order of the target's memory, which makes the runs longest.
  const auto in_memory_order = [&](const TensorState& tensor) {
    Shape shape;
    Strides strides;
    std::int64_t offset = 0;
    for (const std::int64_t axis : axes_by_stride(strides_of(target))) {
      const bool reversed = target.strides[axis] < 0;
      shape.push_back(target.shape[axis]);
      strides.push_back(reversed ? -tensor.strides[axis] : tensor.strides[axis]);
      if (reversed) offset += tensor.strides[axis] * (target.shape[axis] - 1);
    }
    return view(tensor, tensor.type(), extents(shape), strides.data(),
                offset * static_cast<std::int64_t>(size_of(tensor.type())));
  };
  const Tensor to = in_memory_order(target);
  const Tensor from = pack(state(in_memory_order(source)), target.type());
  const Extents shape = shape_of(state(to));
  const Extents strides = strides_of(state(to));
  std::size_t outer = shape.size();
  std::int64_t run = 1;
  while (outer > 0 && (shape[outer - 1] == 1 || strides[outer - 1] == run)) run *= shape[--outer];

  const auto size = static_cast<std::int64_t>(size_of(target.type()));
  for (std::int64_t done = 0; done < target.count; done += run) {
    std::int64_t offset = 0;
    std::int64_t rest = done / run;
    for (std::size_t axis = outer; axis-- > 0; rest /= shape[axis]) {
      offset += rest % shape[axis] * strides[axis];
    }
    step(state(view(state(to), target.type(), {&run, 1}, nullptr, offset * size)),
         state(view(state(from), target.type(), {&run, 1}, nullptr, done * size)));
  }
}

void upload(TensorState& target, TensorState& source) {
  const Tensor distinct = without_repeats(source);
  const DType wire = narrower(target.type(), source.type());
  const bool arrives_ready =
      wire == target.type() && target.is_contiguous() && distinct.size() == target.count;
  if (!arrives_ready && converts(target, target.type(), wire)) {
    const Tensor sent = cross(state(pack(state(distinct), wire)), *target.place);
    if (try_handlers(target, state(broadcast(state(sent), shape_of(target))))) return;
  }
  upload_in_runs(target, source);
}

/// For tensors of one shape that is not empty, which do not overlap.
void transfer(TensorState& target, TensorState& source) {
  if (target.place->is_host() && source.place->is_host()) return step(target, source);
  if (try_handlers(target, source)) return;
  if (target.place->is_host()) return download(target, source);
  if (source.place->is_host()) return upload(target, source);
  const Tensor relay = copy_of(state(without_repeats(source)), target.runtime->host(),
                               narrower(source.type(), target.type()));
  transfer(target, state(broadcast(state(relay), shape_of(target))));
}

}  // namespace

void copy(TensorState& target, TensorState& source) {
  check_runtime(source, target.runtime);
  check_writable(target);
  Tensor whole = broadcast(source, shape_of(target));
  target.storage->note_write();
  if (target.count == 0) return;
  if (may_overlap(target, source)) {
    if (target.dtype == source.dtype && coincide(target, state(whole))) return;
    whole = broadcast(state(copy_of(state(without_repeats(source)))), shape_of(target));
  }
  transfer(target, state(whole));
}

void copy_all(TensorSpan targets, Tensors& results) {
  // A result may be a view of an input, which an earlier write could change.
  for (std::size_t i = 1; i < results.size(); ++i) {
    const auto overlaps = [&](const TenonTensor* target) {
      return may_overlap(*target, state(results[i]));
    };
    if (results[i].raw() != targets[i] && std::ranges::any_of(targets.first(i), overlaps)) {
      results[i] = copy_of(state(results[i]));
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].raw() != targets[i]) copy(state(targets[i]), state(results[i]));
  }
}

Tensor copy_of(TensorState& source, DeviceState& device, DType dtype) {
  Tensor result = like(source, device, dtype);
  if (source.count != 0) transfer(state(result), source);
  return result;
}

bool converts_within(TenonRuntime& runtime, const DeviceState& device, DType to, DType from) {
  return std::ranges::any_of(Dispatcher::of(&runtime).tables().copies,
                             [&](const CopyRecord* handler) {
                               return !handler->moves_bytes_only() &&
                                      handler->serves(device.name(), to, device.name(), from);
                             });
}

void check_runtime(const TenonTensor& tensor, const TenonRuntime* runtime) {
  if (tensor.runtime != runtime) {
    fail(ErrorCode::invalid_argument, "the tensors belong to different runtimes");
  }
}

}  // namespace tenon::dispatch
