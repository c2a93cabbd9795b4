// A recording as a table, as JSON and as a trace file.
#include "profile/reports.hpp"

#include <unistd.h>

#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "core/json.hpp"
#include "core/names.hpp"
#include "io/atomic_file.hpp"

namespace tenon::profile {
namespace {

using namespace core;

std::int64_t nanoseconds(Clock::duration time) { return std::chrono::nanoseconds(time).count(); }

const char* kind_of(const Row& row) {
  constexpr const char* names[] = {"op", "backward", "copy"};
  return names[static_cast<std::size_t>(row.activity)];
}

std::string title_of(const Row& row) {
  return row.activity == Activity::backward ? row.name + " backward" : row.name;
}

std::string place_of(const Row& row) {
  return row.source.empty() ? row.device : row.source + " to " + row.device;
}

/// As in "cuda", or if others had a share "cuda 3, cpu 1".
std::string servers_of(const Row& row) {
  Names parts;
  for (const auto& [plugin, calls] : row.served) {
    parts.push_back(calls == row.costs.calls ? plugin : text("{} {}", plugin, calls));
  }
  return parts.empty() ? "-" : join(parts);
}

std::vector<Row> slowest_first(const Recording& recording) {
  std::vector<Row> rows = recording.rows();
  std::ranges::sort(rows, std::greater(), [](const Row& row) { return row.costs.self; });
  return rows;
}

/// Three digits, in the first of `units`, each a thousand of the last, that allows that.
std::string rounded(double amount, std::span<const char* const> units) {
  std::size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit) amount /= 1000;
  const int decimals = unit == 0 ? 0 : int{amount < 99.95} + int{amount < 9.995};
  return core::text("{:.{}f} {}", amount, decimals, units[unit]);
}

std::string show_time(Clock::duration time) {
  return rounded(static_cast<double>(nanoseconds(time)), std::array{"ns", "us", "ms", "s"});
}

std::string show_bytes(std::uint64_t bytes) {
  return rounded(static_cast<double>(bytes), std::array{"B", "kB", "MB", "GB", "TB"});
}

/// The format's unit of time, written exactly, so that no span sticks out of the one around it.
std::string microseconds(Clock::duration time) {
  return core::text("{}.{:03}", nanoseconds(time) / 1000, nanoseconds(time) % 1000);
}

/// The members that all of a row's events share, and last their arguments, left open.
std::string event_members(const Row& row) {
  return core::text(R"("name":{},"cat":"{}","args":{{"device":{})", Json(title_of(row)).text(),
                    kind_of(row), Json(place_of(row)).text());
}

void write_trace(const Recording& recording, io::AtomicFile& file) {
  constexpr std::size_t batch = std::size_t{1} << 20;
  const Trace trace = recording.trace();
  std::vector<std::string> members;
  std::ranges::transform(recording.rows(), std::back_inserter(members), event_members);
  const int process = ::getpid();

  std::string text =
      core::text(R"({{"displayTimeUnit":"ns","otherData":{{"calls_left_out":{}}},"traceEvents":[)"
                 "\n"
                 R"({{"ph":"M","pid":{},"name":"process_name","args":{{"name":"Tenon"}}}})",
                 trace.left_out, process);
  for (const auto& [thread, name] : trace.thread_names) {
    text += core::text(
        ",\n"
        R"({{"ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":{}}}}})",
        process, thread, Json(name).text());
  }
  std::uint64_t written = 0;
  for (const Trace::Span& span : trace.spans) {
    text += core::text(
        ",\n"
        R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},{},"bytes":{}{}}}}})",
        process, span.thread, microseconds(span.start), microseconds(span.length),
        members[span.row], span.bytes, span.fell_back ? R"(,"fallback":true)" : "");
    if (text.size() < batch) continue;
    file.write(written, text);
    written += text.size();
    text.clear();
  }
  if (trace.left_out != 0 && !trace.spans.empty()) {
    const Trace::Span& last = trace.spans.back();
    text += core::text(
        ",\n"
        R"({{"ph":"i","s":"g","pid":{},"tid":{},"ts":{},)"
        R"("name":"The trace is cut here; later calls left out: {}"}})",
        process, last.thread, microseconds(last.start + last.length), trace.left_out);
  }
  file.write(written, text + "\n]}\n");
}

}  // namespace

std::string table(const Recording& recording) {
  const FloatingPointScope floating_point;
  const std::vector<Row> rows = slowest_first(recording);
  Costs sum;
  std::size_t title_width = std::string_view("op").size();
  std::size_t place_width = std::string_view("device").size();
  for (const Row& row : rows) {
    sum += row.costs;
    title_width = std::max(title_width, title_of(row).size());
    place_width = std::max(place_width, place_of(row).size());
  }

  std::string text;
  const auto line = [&](const std::string& title, const std::string& place, const auto&... cells) {
    text += core::text("{:{}}  {:{}}", title, title_width, place, place_width);
    text += core::text(" {:>8} {:>8} {:>6} {:>8} {:>8} {:>10} {:>7} {:>8}  {}\n", cells...);
  };
  line("op", "device", "calls", "self", "share", "total", "bytes", "fallbacks", "copies", "copied",
       "served by");
  const auto whole = static_cast<double>(std::max<std::int64_t>(nanoseconds(sum.self), 1));
  for (const Row& row : rows) {
    const Costs& costs = row.costs;
    line(title_of(row), place_of(row), costs.calls, show_time(costs.self),
         core::text("{:.1f}%", 100 * static_cast<double>(nanoseconds(costs.self)) / whole),
         show_time(costs.total), show_bytes(costs.bytes), costs.fallbacks, costs.copies,
         show_bytes(costs.copied_bytes), servers_of(row));
  }
  return text + core::text("{} call{} took {}, in a profile of {}", sum.calls,
                           sum.calls == 1 ? "" : "s", show_time(sum.self),
                           show_time(recording.elapsed()));
}

std::string json(const Recording& recording) {
  Json rows = Json::list();
  for (const Row& row : slowest_first(recording)) {
    const Costs& costs = row.costs;
    Json served = Json::object();
    for (const auto& [plugin, calls] : row.served) served.add(plugin, calls);
    rows.add(Json::object({{"name", row.name},
                           {"kind", kind_of(row)},
                           {"device", row.device},
                           {"source", row.source.empty() ? Json() : Json(row.source)},
                           {"calls", costs.calls},
                           {"self_ns", nanoseconds(costs.self)},
                           {"total_ns", nanoseconds(costs.total)},
                           {"bytes", costs.bytes},
                           {"fallbacks", costs.fallbacks},
                           {"copies", costs.copies},
                           {"copied_bytes", costs.copied_bytes},
                           {"served_by", std::move(served)}}));
  }
  return Json::object({{"elapsed_ns", nanoseconds(recording.elapsed())}, {"rows", std::move(rows)}})
      .text();
}

void save_trace(const Recording& recording, const std::string& path) {
  if (path.empty()) fail(ErrorCode::invalid_argument, "the path of the trace is empty");
  about(path, [&] {
    io::AtomicFile file(path);
    write_trace(recording, file);
    file.commit();
  });
}

void report_at_end(const TenonRuntime& runtime, const std::string& trace_path) {
  const auto recording = std::make_shared<Recording>(
      runtime.profiler(), trace_path.empty() ? 0 : Recording::usual_spans);
  runtime.profiler()->report_at_end = [recording, trace_path, &log = runtime.log()] {
    recording->stop();
    log.inform("profile\n" + table(*recording));
    try {
      if (!trace_path.empty()) save_trace(*recording, trace_path);
    } catch (const std::exception& error) {
      log.warn(text("the profile's trace was not saved: {}", error.what()));
    }
  };
}

}  // namespace tenon::profile
