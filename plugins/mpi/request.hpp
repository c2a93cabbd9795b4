// Request: all that the ranks of a collective call must agree on.
#pragma once

#include <array>
#include <cstdint>
#include <tenon/dtype.hpp>
#include <tenon/shape.hpp>
#include <type_traits>

namespace tenon::mpi {

enum class Collective : std::int32_t {
  barrier,
  all_reduce,
  broadcast,
  all_gather,
  reduce_scatter,
  all_to_all
};

inline constexpr std::array collective_names{"mpi.barrier",        "mpi.all_reduce",
                                             "mpi.broadcast",      "mpi.all_gather",
                                             "mpi.reduce_scatter", "mpi.all_to_all"};

constexpr const char* name_of(Collective collective) {
  return collective_names.at(static_cast<std::size_t>(collective));
}

enum class Reduction : std::int32_t { sum, min, max };

inline constexpr std::array reduction_names{"sum", "min", "max"};

/// What a collective has no use for is zero.
struct Request {
  [[nodiscard]] Shape shape() const { return std::span(sizes).first(ndim); }

  /// Whether each rank gets one part of the others' `split_axis`.
  [[nodiscard]] bool splits() const {
    return collective == Collective::reduce_scatter || collective == Collective::all_to_all;
  }
  /// Whether what it gets from each is joined along `concat_axis`.
  [[nodiscard]] bool joins() const {
    return collective == Collective::all_gather || collective == Collective::all_to_all;
  }

  Collective collective = Collective::barrier;
  Reduction reduction = Reduction::sum;
  DType dtype{};
  std::uint16_t ndim = 0;
  /// If ranks differed in this, some would later wait for a backward pass that others never make.
  bool needs_gradient = false;
  bool backward = false;
  /// In a backward pass, the ticket of the call whose gradient this is.
  std::int64_t ticket = 0;
  std::int64_t root = 0;
  std::int64_t split_axis = 0;
  std::int64_t concat_axis = 0;
  std::array<std::int64_t, max_rank> sizes{};
};

// It is hashed and sent as bytes.
static_assert(std::has_unique_object_representations_v<Request>);

}  // namespace tenon::mpi
