// Transfers: the collectives' data, moved in pieces whose sizes fit MPI's 32-bit counts.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>

#include "communicator.hpp"

namespace tenon::mpi {

/// It allocates only when it is made, so no rank can run out of memory halfway through a call.
class Transfers {
 public:
  Transfers(MPI_Comm ranks, const Membership& place);

  /// See Communicator::run. The ranks have agreed.
  void run(const Request& request, std::span<const std::byte> input, std::span<std::byte> output);

 private:
  using Input = std::span<const std::byte>;
  using Output = std::span<std::byte>;

  void all_reduce(const Request& request, Input input, Output output);
  void reduce_scatter(const Request& request, Input input, Output output);
  void broadcast(int root, Input input, Output output);
  void all_gather(Input input, Output output);
  void all_to_all(Input input, Output output);

  MPI_Comm ranks_;
  std::size_t rank_;
  std::size_t size_;
  /// The most bytes that go from one rank to another in a step of a reduction, and of the rest.
  std::size_t reduced_piece_;
  std::size_t moved_piece_;
  /// One reduced piece from each rank.
  std::unique_ptr<std::byte[]> terms_;
};

}  // namespace tenon::mpi
