// The caching allocator, and the order of work on streams.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kib = 1024;

Tensor bytes(const Runtime& runtime, std::int64_t count, const Device& device = Cpu{}) {
  return runtime.empty({count}, DType::uint8, device);
}

TEST(Allocator, ReusesFreedBlocksAndCountsThem) {
  const Runtime runtime;
  const void* first = bytes(runtime, 64 * kib).raw()->data;
  const Tensor again = bytes(runtime, 63 * kib);
  EXPECT_EQ(again.raw()->data, first);
  std::ignore = bytes(runtime, kib);
  const MemoryStatistics statistics = runtime.memory_statistics();
  EXPECT_EQ(statistics.used_bytes, 64 * kib);
  EXPECT_EQ(statistics.peak_bytes, 65 * kib);
  EXPECT_EQ(statistics.cached_bytes, kib);
  EXPECT_EQ(statistics.allocations, 2);
  EXPECT_EQ(statistics.reuses, 1);
  runtime.trim_memory();
  EXPECT_EQ(runtime.memory_statistics().cached_bytes, 0);
}

TEST(Allocator, CutsLargeBlocksAndJoinsThemAgain) {
  const Runtime runtime;
  const auto counts = add_mock_backend(runtime);
  for (const Device device : {"cpu", "mock"}) {
    const void* whole = bytes(runtime, 16 * kib * kib, device).raw()->data;
    std::vector<Tensor> parts(4);
    for (Tensor& part : parts) part = bytes(runtime, 4 * kib * kib, device);
    EXPECT_EQ(parts[0].raw()->data, whole);
    for (const int i : {1, 3, 0, 2}) parts[i] = {};
    EXPECT_EQ(bytes(runtime, 16 * kib * kib, device).raw()->data, whole);
    EXPECT_EQ(runtime.memory_statistics(device).allocations, 1);

    // The mock takes only whole blocks back.
    parts[0] = bytes(runtime, 4 * kib * kib, device);
    runtime.trim_memory(device);
    EXPECT_EQ(runtime.memory_statistics(device).cached_bytes, device == Cpu{} ? 0 : 12 * kib * kib);
    parts[0] = {};
    runtime.trim_memory(device);
    EXPECT_EQ(runtime.memory_statistics(device).cached_bytes, 0);
  }
  EXPECT_EQ(counts->bytes_held, 0);
}

TEST(Allocator, KeepsPartsApartOnAnyStreams) {
  const Runtime runtime;
  const auto counts = add_mock_backend(runtime);
  const std::array streams{Stream(runtime, "mock"), Stream(runtime, "mock")};
  for (const Device device : {"cpu", "mock"}) {
    std::mt19937 random(2);
    std::array<Tensor, 6> live;
    for (int step = 0; step < 400; ++step) {
      const StreamScope scope(streams[random() % 2]);
      Tensor& x = live[random() % live.size()];
      x = {};
      if (step % 50 == 0) runtime.trim_memory(device);
      x = bytes(runtime, static_cast<std::int64_t>(1 + (random() % 24)) * kib * kib, device);
      for (const Tensor& other : live) {
        if (!other.defined() || &other == &x) continue;
        const auto distance =
            static_cast<std::byte*>(other.raw()->data) - static_cast<std::byte*>(x.raw()->data);
        ASSERT_TRUE(distance >= x.size() || -distance >= other.size());
      }
    }
    live = {};
    runtime.trim_memory(device);
    EXPECT_EQ(runtime.memory_statistics(device).cached_bytes, 0);
  }
  EXPECT_EQ(counts->bytes_held, 0);
}

TEST(Allocator, RoundsUpByAtMostAnEighth) {
  const Runtime runtime;
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const std::uint64_t size = 1 + (random() % (std::uint64_t{2} << (i % 24)));
    const Tensor x = bytes(runtime, static_cast<std::int64_t>(size));
    const std::uint64_t used = runtime.memory_statistics().used_bytes;
    ASSERT_GE(used, size);
    ASSERT_LE(used, size + std::max<std::uint64_t>(size / 8, 63));
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(x.raw()->data) % 64, 0);
  }
}

TEST(Allocator, KeepsUsedAndCachedBytesWithinTheMemoryLimit) {
  const Runtime runtime = Runtime::from_json(R"({"plugins": {"cpu": {"memory_limit": "1MiB"}}})");
  std::ignore = bytes(runtime, 512 * kib);
  const Tensor held = bytes(runtime, 768 * kib);
  EXPECT_EQ(runtime.memory_statistics().cached_bytes, 0);
  EXPECT_ERROR(bytes(runtime, 512 * kib), out_of_memory, "cpu", "524288", "memory_limit");
  EXPECT_ERROR(held + held, out_of_memory, "add");
  EXPECT_EQ(sum(runtime.ones({256})).item<int>(), 256);
}

TEST(Allocator, DropsTheOldestBlocksAtTheCacheLimit) {
  const Runtime runtime = Runtime::from_json(R"({"plugins": {"cpu": {"cache_limit": 100000}}})");
  for (const int size : {64, 32, 16, 1024}) std::ignore = bytes(runtime, size * kib);
  EXPECT_EQ(runtime.memory_statistics().cached_bytes, 48 * kib);
}

TEST(Allocator, EmptiesItsCacheBeforeItGivesUp) {
  const Runtime runtime;
  add_mock_backend(runtime, {.capacity = 100 * kib});
  std::ignore = bytes(runtime, 64 * kib, "mock");
  const Tensor held = bytes(runtime, 80 * kib, "mock");
  EXPECT_ERROR(bytes(runtime, 32 * kib, "mock"), out_of_memory, "mock:0", "32768");
  EXPECT_EQ(runtime.memory_statistics("mock").used_bytes, 80 * kib);
}

TEST(Allocator, SurvivesARequestThatNoMachineCouldMeet) {
  const Runtime runtime;
  EXPECT_ERROR(bytes(runtime, INT64_MAX), out_of_memory, "cpu");
  EXPECT_ERROR(bytes(runtime, 1L << 50), out_of_memory, "cpu");
  EXPECT_EQ(runtime.memory_statistics().used_bytes, 0);
  EXPECT_EQ(sum(runtime.ones({3})).item<int>(), 3);
}

class Streams : public testing::Test {
 protected:
  /// Queues -x on a stream.
  static Tensor negate_on(const Stream& stream, const Tensor& x) {
    const StreamScope scope(stream);
    return -x;
  }

  Runtime runtime;
  std::shared_ptr<const MockCounts> counts = add_mock_backend(runtime, {.converts = true});
  Stream side{runtime, "mock"};
  Tensor x = counting(runtime, {3}, DType::float32, "mock");
};

TEST_F(Streams, AreCurrentPerThreadWithinTheirScope) {
  const auto current = [&] { return Stream::current(runtime, "mock").native(); };
  void* const initial = current();
  {
    const StreamScope scope(side);
    const StreamScope other_device(Stream(runtime, Cpu{}));
    EXPECT_EQ(current(), side.native());
    std::thread([&] { EXPECT_EQ(current(), initial); }).join();
  }
  EXPECT_EQ(current(), initial);
}

TEST_F(Streams, MakeAReadWaitForAWriteOnAnother) {
  EXPECT_EQ(values(negate_on(side, x)), (Numbers{0, -1, -2}));
}

TEST_F(Streams, MakeAWriteWaitForReadsOnOthers) {
  const Tensor y = negate_on(side, x);
  copy(x, runtime.zeros({3}));
  EXPECT_EQ(values(y), (Numbers{0, -1, -2}));
}

TEST_F(Streams, DoNotMakeReadersWaitForEachOther) {
  const Tensor first = negate_on(side, x);
  const int waits = counts->stream_waits;
  const Tensor second = -x;
  const Tensor third = negate_on(side, x);
  EXPECT_EQ(counts->stream_waits, waits);
}

TEST_F(Streams, FinishWithMemoryBeforeItIsReused) {
  const void* memory = x.raw()->data;
  const Tensor y = negate_on(side, x);
  x = {};
  const Tensor next = runtime.asarray({7.F, 7.F, 7.F}, {}, "mock");
  EXPECT_EQ(next.raw()->data, memory);
  EXPECT_EQ(values(y), (Numbers{0, -1, -2}));
}

TEST_F(Streams, FinishWithMemoryBeforeItIsFreed) {
  const Tensor y = negate_on(side, x);
  x = {};
  runtime.trim_memory("mock");
  EXPECT_EQ(values(y), (Numbers{0, -1, -2}));
}

TEST_F(Streams, FinishWithBorrowedMemoryBeforeItsDeleterRuns) {
  std::optional<Event> queued;
  bool was_done = false;
  Tensor lent = runtime.wrap(x.data<float>(), {3},
                             {.deleter = [&] { was_done = queued->done(); }, .device = "mock"});
  const Tensor y = negate_on(side, lent);
  queued = side.record();
  lent = {};
  EXPECT_TRUE(was_done);
}

TEST_F(Streams, AreOrderedByEvents) {
  const Tensor y = negate_on(side, x);
  const Event event = side.record();
  const Stream other(runtime, "mock");
  other.wait(event);
  EXPECT_FALSE(event.done());
  other.synchronize();
  EXPECT_TRUE(event.done());
  EXPECT_TRUE(Stream::current(runtime, Cpu{}).record().done());
}

TEST_F(Streams, OfTheHostsAreDrainedButNotDestroyed) {
  const int streams = counts->streams;
  std::optional<Stream> borrowed = Stream::wrap(runtime, "mock", side.native());
  const Tensor y = negate_on(*borrowed, x);
  const Event event = side.record();
  borrowed.reset();
  EXPECT_TRUE(event.done());
  EXPECT_EQ(counts->streams, streams);
  EXPECT_EQ(values(y), (Numbers{0, -1, -2}));
}

TEST(Runtimes, EndWithTheirLastTensorAndLeaveNothingBehind) {
  Tensor survivor;
  std::shared_ptr<const MockCounts> counts;
  {
    const Runtime runtime;
    counts = add_mock_backend(runtime);
    const StreamScope scope(Stream(runtime, "mock"));
    survivor = -runtime.ones({2}, {}, "mock");
  }
  EXPECT_EQ(values(-survivor), (Numbers{1, 1}));
  std::ignore = -survivor;
  EXPECT_FALSE(counts->destroyed);
  survivor = {};
  EXPECT_TRUE(counts->destroyed);
  EXPECT_EQ(counts->bytes_held, 0);
  EXPECT_EQ(counts->streams, 0);
  EXPECT_EQ(counts->events, 0);
}

}  // namespace
}  // namespace tenon::test
