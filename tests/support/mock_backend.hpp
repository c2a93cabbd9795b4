// A backend for tests. The host faults if it touches its memory, and its streams run only when
// something waits for them, so that a missing wait or an early reuse gives a wrong result.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <tenon/runtime.hpp>

namespace tenon {
class Registry;
}

namespace tenon::test {

struct MockOptions {
  std::string type = "mock";
  int devices = 1;
  /// Whether it can copy strided tensors within a device, among float16, float32 and float64.
  /// Otherwise it only moves bytes to and from the host.
  bool converts = false;
  /// The bytes that it has in all.
  std::size_t capacity = SIZE_MAX;
  /// Asked in each call that can return an error. A wait that fails has still waited.
  bool (*fails)() = nullptr;
};

/// What the backend has seen. It outlives the runtime.
struct MockCounts {
  std::size_t bytes_up = 0;
  std::size_t bytes_down = 0;
  std::size_t bytes_held = 0;
  int kernel_calls = 0;
  int kernels_pending = 0;
  int stray_accesses = 0;
  int stream_waits = 0;
  int streams = 0;
  int events = 0;
  bool destroyed = false;
};

/// Its one kernel is `negative` in float32.
std::shared_ptr<const MockCounts> add_mock_backend(const Runtime& runtime,
                                                   const MockOptions& options = {});
/// The same from within a plugin.
void register_mock_backend(Registry& registry, const MockOptions& options = {});

}  // namespace tenon::test
