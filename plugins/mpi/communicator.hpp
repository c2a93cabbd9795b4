// Communicator: what the plugin sees of the bridge, the library that links MPI.
#pragma once

#include <cstdint>
#include <span>

#include "request.hpp"

namespace tenon::mpi {

/// This process's place among the ranks.
struct Membership {
  int rank = 0;
  int size = 1;
  /// The same among those on its machine.
  int node_rank = 0;
  int node_size = 1;
  /// Its part of the processors that they may run on.
  int processors = 1;
  /// Its rank in MPI_COMM_WORLD.
  int world_rank = 0;
};

/// Any thread may call it. Each rank answers each collective call with one `run` or `refuse`.
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual const Membership& membership() const noexcept = 0;

  /// Moves the bytes if every rank asks for the same, and else throws on every rank. A buffer that
  /// is split or joined has the ranks' parts one after the other. Only a root has an input.
  /// Returns the call's ticket: its number, from 1, among those on which the ranks have agreed.
  virtual std::int64_t run(const Request& request, std::span<const std::byte> input,
                           std::span<std::byte> output) = 0;

  /// Tells the other ranks why this one cannot make the call, which throws on every rank.
  virtual void refuse(const Request& request, const Error& reason) = 0;
};

}  // namespace tenon::mpi

/// The bridge's entry point. It takes the address of an MPI_Comm, or null for all of MPI's ranks,
/// and starts MPI if the host has not. The caller owns the result. Failures throw.
extern "C" [[gnu::visibility("default")]] tenon::mpi::Communicator* tenon_mpi_open(
    const void* communicator);
