// Streams and events: the order of work on devices that queue it.
//
// The runtime orders the uses of one storage across streams by itself. Events serve to order work
// that it does not see, and to learn when work is done.
#pragma once

#include <tenon/c/stream.h>

#include <tenon/runtime.hpp>

namespace tenon {

/// A point in a stream's work.
class Event {
 public:
  [[nodiscard]] bool done() const {
    return detail::result_of<tenon_event_done>(handle_.get()) != 0;
  }
  /// Blocks until it is done.
  void synchronize() const { check(tenon_event_synchronize(handle_.get())); }

 private:
  friend class Stream;
  explicit Event(TenonEvent* event) noexcept : handle_(event) {}

  detail::Handle<TenonEvent, tenon_event_retain, tenon_event_release> handle_;
};

/// A queue of work on one device. Copies share it, and the last one waits for its work.
class Stream {
 public:
  /// A new stream.
  Stream(const Runtime& runtime, const Device& device)
      : Stream(detail::result_of<tenon_stream_new>(runtime.raw(), &device.raw())) {}
  /// Borrows a stream of the host's, such as a CUstream, which must outlive all copies of this.
  static Stream wrap(const Runtime& runtime, const Device& device, void* native) {
    return Stream(detail::result_of<tenon_stream_wrap>(runtime.raw(), &device.raw(), native));
  }
  /// The stream on which this thread's ops for `device` are queued.
  static Stream current(const Runtime& runtime, const Device& device) {
    return Stream(detail::result_of<tenon_stream_current>(runtime.raw(), &device.raw()));
  }

  /// The C handle, borrowed.
  [[nodiscard]] TenonStream* raw() const noexcept { return handle_.get(); }
  /// The backend's own handle.
  [[nodiscard]] void* native() const noexcept { return tenon_stream_native(raw()); }

  /// Blocks until the work queued so far is done.
  void synchronize() const { check(tenon_stream_synchronize(raw())); }
  /// An event that is done once the work queued so far is.
  [[nodiscard]] Event record() const {
    return Event(detail::result_of<tenon_stream_record>(raw()));
  }
  /// Work queued from now on starts after `event`, which may be of any device.
  void wait(const Event& event) const { check(tenon_stream_wait(raw(), event.handle_.get())); }

 private:
  explicit Stream(TenonStream* stream) noexcept : handle_(stream) {}

  detail::Handle<TenonStream, tenon_stream_retain, tenon_stream_release> handle_;
};

/// Makes a stream current, for this thread and its device, while the scope lasts.
class StreamScope {
 public:
  [[nodiscard]] explicit StreamScope(const Stream& stream) {
    check(tenon_stream_enter(stream.raw()));
  }
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope() { tenon_stream_leave(); }
};

}  // namespace tenon
