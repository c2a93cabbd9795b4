// Runs a scenario again and again, with a failure at each of its requests in turn.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tenon/runtime.hpp>
#include <vector>

#include "support/mock_backend.hpp"

namespace tenon::test {

/// A runtime with two mock backends whose calls can fail: "mock", which converts and has two
/// devices, and "plain", which only moves bytes.
class World {
 public:
  World() = default;
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  /// Starts it, if it is not running.
  const Runtime& runtime();
  /// Lets go of the runtime.
  void end() noexcept { runtime_.reset(); }
  /// Empties the caches, so that the next run asks for all its memory again, and returns the bytes
  /// that tensors hold.
  std::uint64_t trim();
  /// What "mock" has seen.
  [[nodiscard]] const MockCounts& mock() const { return *counts_.front(); }

  /// More members for its config, each with a comma after it.
  std::string config;
  RuntimeOptions options{};

 private:
  void expect_ended() const;

  std::optional<Runtime> runtime_;
  std::vector<std::shared_ptr<const MockCounts>> counts_;
};

using Results = std::vector<Tensor>;

struct Scenario {
  /// What meets the failure. Its results are the same each time that it succeeds.
  std::function<Results()> run;
  /// Checks what a run has left behind, and undoes it for the next.
  std::function<void(bool succeeded)> after = [](bool) {};
  /// For what happens once in a runtime: each point gets a new world.
  bool needs_new_world = false;
};

/// Fails each allocation and each backend call of the scenario, once alone and once with all later
/// ones. Each time, the run must give its usual results or the right error, the next one must
/// succeed, and nothing may leak.
///
/// Of a long scenario it takes evenly spaced points, as many as TENON_FAILURE_POINTS says.
void sweep(const std::function<Scenario(World&)>& prepare);

/// Text as a result.
inline Tensor bytes_of(const Runtime& runtime, const std::string& text) {
  return runtime.asarray(
      std::span(reinterpret_cast<const std::uint8_t*>(text.data()), text.size()));
}

}  // namespace tenon::test
