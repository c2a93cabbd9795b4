// LazyLibrary: a vendor's library that is opened at its first use, and that Tenon can do without.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "support/library.hpp"

namespace tenon::gpu {

/// A line of Driver::libraries.
inline std::string describe_library(const char* name, const std::string& version,
                                    const support::Library& library) {
  return name + (version.empty() ? "" : " " + version) + ": " + library.path().native();
}

/// `Part` is what each device has of it. Any thread may use it.
template <class Part>
class LazyLibrary {
 public:
  struct Source {
    const char* name;
    /// Only one that the config names must be there.
    bool is_required;
    /// These throw ErrorCode::unavailable with the cause. `make` may give null.
    std::function<support::Library()> open;
    std::function<std::string(const support::Library&)> version;
    std::function<std::unique_ptr<Part>(support::Library, int device)> make;
  };

  LazyLibrary(Source source, int device_count)
      : source_(std::move(source)), device_count_(device_count) {}

  /// Null if the library is missing, or once the process is exiting.
  Part* find(int device) {
    seek();
    return parts_.empty() || support::is_exiting<Part>() ? nullptr : parts_[device].get();
  }

  /// Its name, or null if it is missing. The host is then told once, with the `consequence`.
  const char* name_or_warn(TenonRuntime* runtime, int device, const char* consequence) {
    if (find(device) != nullptr) return source_.name;
    if (!has_warned_.exchange(true) && !support::is_exiting<Part>()) {
      const std::string cause =
          parts_.empty() ? description_ : std::string(source_.name) + " has no code for this GPU";
      check(tenon_warn(runtime, (consequence + (": " + cause)).c_str()));
    }
    return nullptr;
  }

  [[nodiscard]] std::string describe() {
    try {
      seek();
      return description_;
    } catch (const Error& error) {
      return source_.name + std::string(": ") + error.what();
    }
  }

  void release(int device) {
    if (!parts_.empty()) parts_[device].reset();
  }

 private:
  void seek() {
    if (is_sought_) return;
    const std::scoped_lock lock(mutex_);
    if (is_sought_) return;
    try {
      const support::Library library = source_.open();
      std::vector<std::unique_ptr<Part>> each(device_count_);
      for (int i = 0; i < device_count_; ++i) each[i] = source_.make(library, i);
      description_ = describe_library(source_.name, source_.version(library), library);
      parts_ = std::move(each);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable || source_.is_required) throw;
      description_ = source_.name + std::string(": ") + error.what();
    }
    is_sought_ = true;
  }

  Source source_;
  int device_count_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Part>> parts_;
  std::string description_;
  std::atomic<bool> is_sought_ = false;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace tenon::gpu
