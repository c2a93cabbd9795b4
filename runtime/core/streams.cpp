// Streams and events in the C ABI.
#include <tenon/runtime.hpp>

#include "core/error.hpp"
#include "core/runtime.hpp"
#include "core/thread_state.hpp"

using namespace tenon;
using namespace tenon::core;

struct TenonStream {
  Runtime runtime;
  DeviceState& device;
  std::shared_ptr<Queue> queue;
  /// A device's default queue lasts as long as the device.
  bool is_default = false;
  References references{};
};

struct TenonEvent {
  Runtime runtime;
  DeviceState& device;
  Marker marker;
  ErrorSlots error_slots;
  References references{};
};

namespace {

template <class... Native>
TenonError* make_stream(TenonRuntime* runtime, const TenonDevice* name, TenonStream** result,
                        Native... native) {
  return guard([&] {
    required(result, "result");
    DeviceState& device = required(runtime, "runtime").device(name);
    device.check_usable();
    auto queue = std::make_shared<Queue>(device.backend(), device.name().index(), native...);
    *result = new TenonStream{Runtime::share(runtime), device, std::move(queue)};
  });
}

}  // namespace

TenonError* tenon_stream_new(TenonRuntime* runtime, const TenonDevice* device,
                             TenonStream** result) {
  return make_stream(runtime, device, result);
}

TenonError* tenon_stream_wrap(TenonRuntime* runtime, const TenonDevice* device, void* native,
                              TenonStream** result) {
  return make_stream(runtime, device, result, native);
}

TenonError* tenon_stream_current(TenonRuntime* runtime, const TenonDevice* device,
                                 TenonStream** result) {
  return guard([&] {
    required(result, "result");
    DeviceState& state = required(runtime, "runtime").device(device);
    for (const auto* entered = thread_state.entered_stream; entered != nullptr;
         entered = entered->outer) {
      if (entered->device == &state) {
        entered->handle->references.add();
        *result = entered->handle;
        return;
      }
    }
    *result = new TenonStream{Runtime::share(runtime), state, state.queue(), true};
  });
}

void tenon_stream_retain(TenonStream* stream) {
  if (stream != nullptr) stream->references.add();
}

void tenon_stream_release(TenonStream* stream) {
  if (stream == nullptr || !stream->references.drop()) return;
  if (!stream->is_default) stream->queue->retire();
  delete stream;
}

void* tenon_stream_native(const TenonStream* stream) {
  return stream != nullptr ? stream->queue->native() : nullptr;
}

TenonError* tenon_stream_enter(TenonStream* stream) {
  return guard([&] {
    required(stream, "stream");
    thread_state.entered_stream =
        new EnteredStream{thread_state.entered_stream, &stream->device, stream->queue, stream};
    stream->references.add();
  });
}

void tenon_stream_leave() {
  const EnteredStream* entered = thread_state.entered_stream;
  if (entered == nullptr) return;
  thread_state.entered_stream = entered->outer;
  TenonStream* stream = entered->handle;
  delete entered;
  tenon_stream_release(stream);
}

TenonError* tenon_stream_synchronize(TenonStream* stream) {
  return guard([&] {
    required(stream, "stream").queue->synchronize();
    stream->device.raise_late_error(stream->queue->error_slots);
  });
}

TenonError* tenon_stream_record(TenonStream* stream, TenonEvent** result) {
  return guard([&] {
    required(result, "result");
    *result = new TenonEvent{required(stream, "stream").runtime, stream->device,
                             Marker(*stream->queue), stream->queue->error_slots};
  });
}

TenonError* tenon_stream_wait(TenonStream* stream, TenonEvent* event) {
  return guard([&] { required(event, "event").marker.precede(*required(stream, "stream").queue); });
}

TenonError* tenon_event_done(TenonEvent* event, int32_t* result) {
  return guard(
      [&] { required(result, "result") = required(event, "event").marker.done() ? 1 : 0; });
}

TenonError* tenon_event_synchronize(TenonEvent* event) {
  return guard([&] {
    required(event, "event").marker.synchronize();
    event->device.raise_late_error(event->error_slots);
  });
}

void tenon_event_retain(TenonEvent* event) {
  if (event != nullptr) event->references.add();
}

void tenon_event_release(TenonEvent* event) {
  if (event != nullptr && event->references.drop()) delete event;
}
