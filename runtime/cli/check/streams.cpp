// Checks a device's streams and events: that work is done when they say so, and in their order.
#include <future>
#include <tenon/stream.hpp>

#include "checks.hpp"

namespace tenon::cli {
namespace {

/// Values on their way through a chain of copies, long enough to be under way for a while.
class Relay {
 public:
  Relay(const Place& place, std::uint64_t seed)
      : place_(place),
        values_(cycled(random_values(DType::uint8, {251}, 0, 255, seed), {1 << 20})),
        latest_(Guarded(place, values_, Layout::contiguous).tensor()) {}

  /// Each tensor is dropped while work may still read it, so its memory must wait to be reused.
  void queue_on(const Stream& stream) {
    const StreamScope scope(stream);
    for (int i = 0; i < 8; ++i) {
      const Tensor next = place_.runtime.empty(values_.shape, values_.dtype, place_.device);
      copy(next, latest_);
      latest_ = next;
    }
  }

  void expect_intact() const {
    if (const auto at = first_difference(read_values(latest_), values_)) {
      throw Fault("byte " + std::to_string(*at) + " is wrong after a chain of copies");
    }
  }

 private:
  Place place_;
  Values values_;
  Tensor latest_;
};

/// Queues work, and checks that `finish` leaves it done.
void check_waiting(const Place& place, void (*finish)(const Place&, const Stream&, const Event&)) {
  const Stream stream(place.runtime, place.device);
  Relay relay(place, 0);
  relay.queue_on(stream);
  const Event event = stream.record();
  finish(place, stream, event);
  if (!event.done()) throw Fault("an event that was recorded before it is not done afterwards");
  relay.expect_intact();
}

void wait_for_stream(const Place& /*place*/, const Stream& stream, const Event& /*event*/) {
  stream.synchronize();
}

void wait_for_event(const Place& /*place*/, const Stream& /*stream*/, const Event& event) {
  event.synchronize();
}

void wait_on_another_stream(const Place& place, const Stream& stream, const Event& /*event*/) {
  const Stream other(place.runtime, place.device);
  other.wait(stream.record());
  other.synchronize();
}

void alternate_streams(const Place& place, std::uint64_t seed) {
  const Stream streams[] = {{place.runtime, place.device}, {place.runtime, place.device}};
  Relay relay(place, seed);
  for (std::size_t i = 0; i < 4; ++i) relay.queue_on(streams[i % 2]);
  relay.expect_intact();
}

}  // namespace

void check_streams(Row& row, const Place& place) {
  const auto run = [&](const char* name, const std::function<void()>& body) {
    ++row.cases;
    row.group(name, body);
  };
  run("synchronizing a stream", [&] { check_waiting(place, wait_for_stream); });
  run("synchronizing an event", [&] { check_waiting(place, wait_for_event); });
  run("one stream waiting for another", [&] { check_waiting(place, wait_on_another_stream); });
  run("a tensor passed between streams", [&] { alternate_streams(place, 1); });
  run("streams on two threads", [&] {
    auto other = std::async(std::launch::async, [&] { alternate_streams(place, 2); });
    alternate_streams(place, 3);
    other.get();
  });
}

}  // namespace tenon::cli
