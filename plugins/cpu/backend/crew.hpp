// The helpers of the process, on which all runtimes draw.
#pragma once

#include <span>
#include <vector>

#include "backend/helper.hpp"
#include "backend/workers.hpp"

namespace tenon::cpu {

/// It is made on first use and never destroyed, as its threads may outlive any runtime. A forked
/// child has none of those threads, and so gets a crew of its own.
class Crew {
 public:
  static Crew& get();

  /// Those that may work at once, as things stand. Loops take them in this order.
  [[nodiscard]] std::span<Helper> helpers();

  /// Sees to the needs of up to two helpers, each of which then does the same. So no caller spends
  /// its time on waking many.
  void rouse() noexcept;

 private:
  explicit Crew(bool is_forked);

  void serve(std::size_t index) noexcept;

  std::vector<Helper> helpers_;
  Workers workers_;
};

}  // namespace tenon::cpu
