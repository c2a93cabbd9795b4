// Profile: where a runtime's time goes, as a table per op and as a trace that Perfetto opens.
#pragma once

#include <tenon/c/profile.h>

#include <tenon/runtime.hpp>

namespace tenon {

struct ProfileOptions {
  /// The most calls that the trace keeps, or 0 for a million. The table counts them all.
  std::uint64_t trace_limit = 0;
};

/// Records the calls of all threads until it is stopped, or its last copy is gone. Any thread may
/// use it at any time. It does not keep its runtime alive, and stays readable after that has ended.
class Profile {
 public:
  /// Starts it. While any profile runs, each call waits for its device.
  [[nodiscard]] explicit Profile(const Runtime& runtime, const ProfileOptions& options = {}) {
    auto raw_options = detail::sized<TenonProfileOptions>();
    raw_options.trace_limit = options.trace_limit;
    handle_ = Handle(detail::result_of<tenon_profile_start>(runtime.raw(), &raw_options));
  }

  /// The C handle, borrowed.
  [[nodiscard]] TenonProfile* raw() const noexcept { return handle_.get(); }

  /// Ends the recording for good.
  void stop() const noexcept { tenon_profile_stop(raw()); }

  /// The table so far, as text to print.
  [[nodiscard]] std::string table() const {
    return detail::take_text(detail::result_of<tenon_profile_table>(raw()));
  }
  /// The same table as JSON, with exact numbers.
  [[nodiscard]] std::string json() const {
    return detail::take_text(detail::result_of<tenon_profile_json>(raw()));
  }
  /// Saves the trace so far, atomically, as JSON.
  void save_trace(const std::string& path) const {
    check(tenon_profile_save_trace(raw(), detail::whole_text(path)));
  }

 private:
  using Handle = detail::Handle<TenonProfile, tenon_profile_retain, tenon_profile_release>;

  Handle handle_;
};

}  // namespace tenon
