// What a runtime's profiles collect: the sums for their tables, and the spans for their traces.
#include "core/profiler.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <bit>

#include "core/device.hpp"

namespace tenon::core {
namespace {

/// The system's number for the calling thread. Asking takes a system call, and a fork changes it.
std::int32_t system_thread_number() {
  static constinit thread_local std::int32_t number = 0;
  static constinit thread_local unsigned generation = 0;
  if (number == 0 || generation != fork_generation()) {
    number = ::gettid();
    generation = fork_generation();
  }
  return number;
}

std::string thread_name() {
  char name[16] = {};  // The kernel's limit.
  ::prctl(PR_GET_NAME, name);
  return name;
}

}  // namespace

Costs& Costs::operator+=(const Costs& other) noexcept {
  calls += other.calls;
  self += other.self;
  total += other.total;
  bytes += other.bytes;
  fallbacks += other.fallbacks;
  copies += other.copies;
  copied_bytes += other.copied_bytes;
  return *this;
}

void Profiler::add(const RowKey<std::string_view>& key, Clock::time_point start,
                   Clock::time_point end, const Costs& costs, std::string_view server) {
  const std::int32_t thread = system_thread_number();
  const std::scoped_lock lock(mutex_);
  for (Recording* recording : running_) {
    if (start < recording->start_) continue;
    const std::uint32_t row = recording->row_for(key);
    if (!server.empty()) ++recording->rows_[row].served[std::string(server)];
    recording->rows_[row].costs += costs;
    recording->add_span(
        {start - recording->start_, end - start, costs.bytes, row, thread, costs.fallbacks != 0});
  }
}

Recording::Recording(std::shared_ptr<Profiler> profiler, std::uint64_t most_spans)
    : profiler_(std::move(profiler)), most_spans_(most_spans) {
  const std::scoped_lock lock(profiler_->mutex_);
  profiler_->running_.push_back(this);
  profiler_->is_on_.store(true, std::memory_order_relaxed);
}

void Recording::stop() noexcept {
  const std::scoped_lock lock(profiler_->mutex_);
  if (std::erase(profiler_->running_, this) != 0) end_ = Clock::now();
  profiler_->is_on_.store(!profiler_->running_.empty(), std::memory_order_relaxed);
}

std::vector<Row> Recording::rows() const {
  const std::scoped_lock lock(profiler_->mutex_);
  return rows_;
}

Trace Recording::trace() const {
  const std::scoped_lock lock(profiler_->mutex_);
  return trace_;
}

Clock::duration Recording::elapsed() const {
  const std::scoped_lock lock(profiler_->mutex_);
  return end_.value_or(Clock::now()) - start_;
}

std::uint32_t Recording::row_for(const RowKey<std::string_view>& key) {
  if (const auto found = positions_.find(key); found != positions_.end()) return found->second;
  const auto& [device, source, activity, name] = key;
  const auto position = static_cast<std::uint32_t>(rows_.size());
  Row row{std::string(name), activity, to_string(device->name()),
          source != nullptr && source != device ? to_string(source->name()) : "", Costs{}};
  // Either both gain it or neither does.
  rows_.reserve(std::bit_ceil(rows_.size() + 1));
  positions_.emplace(key, position);
  rows_.push_back(std::move(row));
  return position;
}

void Recording::add_span(const Trace::Span& span) {
  if (trace_.spans.size() == most_spans_) {
    ++trace_.left_out;
    return;
  }
  const auto [entry, is_new] = trace_.thread_names.try_emplace(span.thread);
  if (is_new) entry->second = thread_name();
  trace_.spans.push_back(span);
}

}  // namespace tenon::core
