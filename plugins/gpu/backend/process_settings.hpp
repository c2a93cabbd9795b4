// Undoes what a vendor's compiler does to the settings of the process that it runs in.
#pragma once

#include <array>
#include <clocale>
#include <csignal>
#include <mutex>

namespace tenon::gpu {

/// NVRTC handles SIGINT and SIGTERM while it compiles, and puts the host's handlers back without
/// their flags and masks. Some of its versions also leave the thread in another locale.
class KeepProcessSettings {
 public:
  KeepProcessSettings() {
    const std::scoped_lock lock(mutex);
    if (scopes++ != 0) return;
    for (Handler& handler : handlers) sigaction(handler.signal, nullptr, &handler.action);
  }
  KeepProcessSettings(const KeepProcessSettings&) = delete;
  KeepProcessSettings& operator=(const KeepProcessSettings&) = delete;

  ~KeepProcessSettings() {
    uselocale(locale_);
    const std::scoped_lock lock(mutex);
    if (--scopes != 0) return;
    for (const Handler& handler : handlers) sigaction(handler.signal, &handler.action, nullptr);
  }

 private:
  struct Handler {
    int signal;
    struct sigaction action;
  };

  // Compilations overlap, so the first to start saves the handlers and the last to end restores
  // them.
  static inline std::mutex mutex;
  static inline int scopes = 0;
  static inline std::array<Handler, 2> handlers{{{SIGINT, {}}, {SIGTERM, {}}}};

  locale_t locale_ = uselocale(nullptr);
};

}  // namespace tenon::gpu
