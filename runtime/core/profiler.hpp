// What a runtime's profiles collect: the sums for their tables, and the spans for their traces.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fork.hpp"

namespace tenon::core {

class DeviceState;
class Recording;

using Clock = std::chrono::steady_clock;

enum class Activity : std::uint8_t { op, backward, copy };

/// What tells one row of a table from another.
template <class Text>
using RowKey = std::tuple<const DeviceState* /*device*/, const DeviceState* /*source of a copy*/,
                          Activity, Text /*name*/>;

/// Of one call, or summed over a row's calls.
struct Costs {
  std::uint64_t calls = 0;
  /// Without the time of the spans inside.
  Clock::duration self{};
  /// Without the time of those spans inside that have the same row, and so have added it already.
  Clock::duration total{};
  std::uint64_t bytes = 0;
  std::uint64_t fallbacks = 0;
  std::uint64_t copies = 0;
  std::uint64_t copied_bytes = 0;

  Costs& operator+=(const Costs& other) noexcept;
};

/// It points to nothing, and so outlives the runtime.
struct Row {
  std::string name;
  Activity activity;
  std::string device;
  /// Empty unless it is a copy from another device.
  std::string source;
  Costs costs;
  /// By plugin, the calls that its own code has carried out.
  std::map<std::string, std::uint64_t, std::less<>> served{};
};

struct Trace {
  struct Span {
    Clock::duration start;  // Since that of the recording.
    Clock::duration length;
    std::uint64_t bytes;
    std::uint32_t row;
    std::int32_t thread;
    bool fell_back;
  };

  /// In the order in which they ended.
  std::deque<Span> spans;
  std::map<std::int32_t, std::string> thread_names;
  /// How many spans came after the limit.
  std::uint64_t left_out = 0;
};

/// Passes each finished call of one runtime to the recordings that are running.
class Profiler {
 public:
  [[nodiscard]] bool is_on() const noexcept { return is_on_.load(std::memory_order_relaxed); }

  /// `server` is the plugin that has carried the call out, or empty.
  void add(const RowKey<std::string_view>& key, Clock::time_point start, Clock::time_point end,
           const Costs& costs, std::string_view server);

  /// Runs when the runtime ends, while its log still works.
  std::function<void()> report_at_end;

 private:
  friend class Recording;

  std::atomic<bool> is_on_ = false;
  /// Also guards all that the recordings hold.
  ForkSafeMutex mutex_;
  std::vector<Recording*> running_;
};

/// The calls that start and end between its construction and `stop`. Any thread may use it.
class Recording {
 public:
  static constexpr std::uint64_t usual_spans = 1'000'000;

  /// Its trace keeps the first `most_spans`.
  Recording(std::shared_ptr<Profiler> profiler, std::uint64_t most_spans);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { stop(); }

  void stop() noexcept;

  /// In the order of their first calls. Rows are only added, so they fit any earlier `trace`.
  [[nodiscard]] std::vector<Row> rows() const;
  [[nodiscard]] Trace trace() const;
  /// For how long it has run.
  [[nodiscard]] Clock::duration elapsed() const;

 private:
  friend class Profiler;

  std::uint32_t row_for(const RowKey<std::string_view>& key);
  void add_span(const Trace::Span& span);

  std::shared_ptr<Profiler> profiler_;
  std::uint64_t most_spans_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> end_;
  std::map<RowKey<std::string>, std::uint32_t, std::less<>> positions_;
  std::vector<Row> rows_;
  Trace trace_;
};

}  // namespace tenon::core
