// What the tests of threads share: a runtime with several workers, and a way to crowd it.
#pragma once

#include <functional>
#include <string>
#include <tenon/runtime.hpp>

namespace tenon::test {

inline constexpr int pool_threads = 4;
inline constexpr int host_threads = 4;

/// A runtime whose pool has `pool_threads`, on any machine. `members` are more of its config, each
/// followed by a comma.
Runtime wide_runtime(const std::string& members = "", const RuntimeOptions& options = {});

/// Starts `body(index)` on `host_threads` threads at once, and waits. An exception fails the test.
void on_threads(const std::function<void(int)>& body);

/// How many loops the plugins have given to the pool from this thread.
int loops_shared_out();

}  // namespace tenon::test
