// The sequence from which a runtime's random ops draw when they are given no seed.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::core {

/// Names the numbers of one random tensor.
struct Draw {
  std::uint64_t seed = 0;
  std::uint64_t index = 0;
};

/// Any thread may use it.
class RandomSequence {
 public:
  [[nodiscard]] Draw peek() const;
  Draw next();
  void set(Draw next);

  /// As tenon_random_rank.
  std::atomic<std::uint64_t> rank = 0;

 private:
  Draw next_;
};

}  // namespace tenon::core
