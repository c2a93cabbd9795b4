// Channel: Tenon's own duplicate of a communicator, on which ranks agree before they move data.
#pragma once

#include <mpi.h>

#include <mutex>
#include <optional>
#include <vector>

#include "transfers.hpp"
#include "verdict.hpp"

namespace tenon::mpi {

/// Every call starts with a vote, which has one form whatever the call is, and so always meets the
/// other ranks' next one. A rank's last vote says that it leaves, and ends the channel for all.
class Channel {
 public:
  /// Collective over `parent`.
  explicit Channel(MPI_Comm parent);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() = default;

  [[nodiscard]] const Membership& membership() const noexcept { return place_; }
  /// For its user, which must keep to one call at a time.
  [[nodiscard]] std::timed_mutex& mutex() noexcept { return mutex_; }

  /// These are Communicator's.
  std::int64_t run(const Request& request, std::span<const std::byte> input,
                   std::span<std::byte> output);
  void refuse(const Request& request, const Error& reason);

  /// It does not wait: the others may be busy, or be waiting for this rank in the host's own calls.
  void leave() noexcept;
  /// After `leave`: whether every rank has heard of it.
  [[nodiscard]] bool has_ended() noexcept;
  /// After `leave`: waits for that, and frees the communicator.
  void close() noexcept;

 private:
  /// Each member becomes the largest that any rank gives.
  struct Vote {
    std::int64_t digest = 0;
    /// So that the smallest digest shows too.
    std::int64_t complement = 0;
    std::int64_t refused = 0;
    std::int64_t leaver = -1;
  };

  int cast(const Vote& vote) noexcept;
  /// Throws unless all ranks make the same call.
  void agree(const Statement& own);

  MPI_Comm ranks_ = MPI_COMM_NULL;
  Membership place_;
  std::optional<Transfers> transfers_;
  std::vector<Statement> statements_;
  std::int64_t agreed_calls_ = 0;
  Vote vote_;
  MPI_Request voting_ = MPI_REQUEST_NULL;
  /// A rank that has left.
  std::optional<std::int64_t> leaver_;
  std::timed_mutex mutex_;
};

}  // namespace tenon::mpi
