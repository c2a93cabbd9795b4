// A kernel's time in the library: how threads are spent on its matrices, and which one failed.
#pragma once

#include <cstdint>
#include <functional>

#include "algorithms/team.hpp"
#include "library/floating_point.hpp"
#include "library/thread_slots.hpp"
#include "support/matrix_failures.hpp"

namespace tenon::lapack {

using support::Failure;
using support::not_definite;
using support::not_finite;
using support::singular;
inline constexpr Failure not_converged = "kept LAPACK from converging";

/// Roughly what one matrix takes in real arithmetic, from its operations on elements of type T.
template <class T>
double cost_of(double operations) {
  return operations * (is_complex<T> ? 4 : 1);
}

/// Memory of its own for each matrix that is being worked on.
template <class T>
struct Workspace {
  T* data;
  std::int64_t size;

  T* operator[](int lane) const { return data + (lane * size); }
};

/// While it lasts, this thread may call the library. Many matrices run side by side in lanes of one
/// thread, and a few large ones in turn on all threads.
class Batch {
 public:
  /// `has_teams` is false for an algorithm that one thread must run alone.
  Batch(Context context, Library& library, const Shape& shape, double cost, bool has_teams = true);

  [[nodiscard]] std::int64_t count() const { return count_; }

  template <class T>
  [[nodiscard]] Workspace<T> workspace(std::int64_t size) const {
    // Lanes share no cache line, and all have the same alignment.
    const std::int64_t padded = (size + 16) / 16 * 16;
    const int spare = is_complex<T> ? 1 : 0;  // See is_overread.
    return {context_.scratch<T>(padded * (std::min(plan_.lanes, slots_.count()) + spare)), padded};
  }

  using Body = std::function<Failure(std::int64_t index, int lane, const Team& team)>;

  /// Runs `body` for each matrix, and throws for the first that fails. `input` is their name.
  void run(const char* input, const Body& body) const;

 private:
  /// At most one of them is more than 1.
  struct Plan {
    int lanes = 1;
    int team = 1;
  };

  [[nodiscard]] Plan plan(bool has_teams) const;

  Context context_;
  Library& library_;
  Shape shape_;
  std::int64_t count_;
  double cost_;
  Plan plan_;
  ThreadSlots slots_;
  DefaultFloatingPoint floating_point_;
  Library::SingleThreaded single_threaded_;
};

}  // namespace tenon::lapack
