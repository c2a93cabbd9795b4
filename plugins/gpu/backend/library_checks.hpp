// LibraryChecks: holds each use of a vendor's library against the CPU before it relies on that.
//
// These calls were written from the vendors' documentation. So the first of each kind, in each
// dtype and on each device, follows a small case whose result is compared.
#pragma once

#include <tenon/c/plugin.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tenon/runtime.hpp>
#include <tuple>

namespace tenon::gpu {

/// Makes the operands of a small case, with the same numbers on any device.
class SampleOperands {
 public:
  SampleOperands(Runtime runtime, Device device, DType dtype)
      : runtime_(std::move(runtime)), device_(device), dtype_(dtype) {}

  /// Numbers from -1 to 1. In the last two axes, `diagonal` is added where the indices are equal.
  Tensor operator()(const Shape& shape, double diagonal = 0);

 private:
  Runtime runtime_;
  Device device_;
  DType dtype_;
  std::uint32_t state_ = 1;
};

struct LibraryUse {
  /// For people, as in "a product". It lasts as long as the plugin.
  const char* kind;
  /// Calls ops that make this use of the library on a GPU.
  Tensor (*sample)(SampleOperands& operands);
};

/// Any thread may use it.
class LibraryChecks {
 public:
  explicit LibraryChecks(bool is_on) : is_on_(is_on) {}

  /// Returns what `queue` does: whether the library has taken the work. Without calling that, it
  /// returns false if the use has failed its check, and else true in a rehearsal.
  template <class Queuer>
  bool run(const TenonCall& call, const char* library, const LibraryUse& use, DType dtype,
           const Queuer& queue) {
    const Key key{call.device.index, use.kind, dtype};
    const std::optional<bool> answer = answer_for(call, library, use, key);
    return answer ? *answer : note(key, queue());
  }

 private:
  using Key = std::tuple<int, std::string_view, DType>;
  struct Trial;

  /// Nothing, if the work is to be queued.
  std::optional<bool> answer_for(const TenonCall& call, const char* library, const LibraryUse& use,
                                 const Key& key);
  /// What is wrong, or nothing.
  [[nodiscard]] std::string try_out(const TenonCall& call, const LibraryUse& use,
                                    const Key& key) const;
  [[nodiscard]] bool note(const Key& key, bool is_served) const;

  /// The innermost that this thread is in.
  static thread_local Trial* trial;

  bool is_on_;
  std::mutex mutex_;
  std::map<Key, bool> is_sound_;
};

}  // namespace tenon::gpu
