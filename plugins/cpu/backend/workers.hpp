// Where helpers get their threads: all of the plugin's use of oneTBB.
#pragma once

#include <memory>

namespace tenon::cpu {

class Helper;

/// ThreadSanitizer cannot see how a system's oneTBB orders its own work, so this class is never
/// instrumented, and must hold none of the pool's logic.
class Workers {
 public:
  /// The most threads that oneTBB allows a loop, its caller included. The host may have lowered it.
  static int thread_limit();
  /// A task may outlive its pool, so it shares its helper, and both live in oneTBB's memory.
  static std::shared_ptr<Helper> make_helper();

  explicit Workers(int count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// Has a worker call the helper's `serve`. Throws if no thread can be started.
  void start(const std::shared_ptr<Helper>& helper);

 private:
  struct Arena;

  std::unique_ptr<Arena> arena_;
};

}  // namespace tenon::cpu
