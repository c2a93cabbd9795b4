// Joining the ranks, voting on calls, and leaving.
#include "channel.hpp"

#include <algorithm>
#include <string_view>

#include "status.hpp"
#include "support/processors.hpp"

namespace tenon::mpi {
namespace {

/// Each processor that this rank may run on counts as one over the number of ranks that may. So
/// ranks that the launcher has bound apart keep all that they have.
int share_of_processors(MPI_Comm node) {
  const support::ProcessorSet own = support::allowed_processors();
  std::vector<int> users(support::ProcessorSet::capacity);
  for (std::size_t cpu = 0; cpu < users.size(); ++cpu) users[cpu] = own.contains(cpu) ? 1 : 0;
  check_status(MPI_Allreduce(MPI_IN_PLACE, users.data(), static_cast<int>(users.size()), MPI_INT,
                             MPI_SUM, node));
  double share = 1e-6;  // Three thirds must not round down.
  for (std::size_t cpu = 0; cpu < users.size(); ++cpu) {
    if (own.contains(cpu)) share += 1.0 / users[cpu];
  }
  return std::max(1, static_cast<int>(share));
}

Membership membership_of(MPI_Comm ranks) {
  Membership place;
  check_status(MPI_Comm_rank(ranks, &place.rank));
  check_status(MPI_Comm_size(ranks, &place.size));
  check_status(MPI_Comm_rank(MPI_COMM_WORLD, &place.world_rank));
  MPI_Comm node = MPI_COMM_NULL;
  check_status(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  check_status(MPI_Comm_rank(node, &place.node_rank));
  check_status(MPI_Comm_size(node, &place.node_size));
  place.processors = share_of_processors(node);
  check_status(MPI_Comm_free(&node));
  return place;
}

std::int64_t digest_of(const Request& request) {
  const std::string_view bytes(reinterpret_cast<const char*>(&request), sizeof(request));
  return static_cast<std::int64_t>(std::hash<std::string_view>()(bytes));
}

}  // namespace

Channel::Channel(MPI_Comm parent) {
  // The host's error handler would get these two, and by default abort.
  if (parent == MPI_COMM_NULL) {
    throw Error(ErrorCode::invalid_argument, "the communicator is MPI_COMM_NULL");
  }
  int has_two_groups = 0;
  check_status(MPI_Comm_test_inter(parent, &has_two_groups));
  if (has_two_groups != 0) {
    throw Error(ErrorCode::invalid_argument,
                "the communicator joins two groups; merge them with MPI_Intercomm_merge");
  }
  check_status(MPI_Comm_dup(parent, &ranks_));
  check_status(MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN));
  place_ = membership_of(ranks_);
  transfers_.emplace(ranks_, place_);
  statements_.resize(place_.size);
}

std::int64_t Channel::run(const Request& request, std::span<const std::byte> input,
                          std::span<std::byte> output) {
  agree({request});
  ++agreed_calls_;
  transfers_->run(request, input, output);
  return agreed_calls_;
}

void Channel::refuse(const Request& request, const Error& reason) {
  Statement own{request, reason.code()};
  std::string_view(reason.what()).copy(own.reason.data(), own.reason.size() - 1);
  agree(own);
}

void Channel::leave() noexcept {
  if (leaver_) return;
  leaver_ = place_.rank;
  cast({.leaver = place_.rank});
}

bool Channel::has_ended() noexcept {
  int is_done = 0;
  MPI_Test(&voting_, &is_done, MPI_STATUS_IGNORE);
  return is_done != 0;
}

void Channel::close() noexcept {
  MPI_Wait(&voting_, MPI_STATUS_IGNORE);
  MPI_Comm_free(&ranks_);
}

// The last vote must not block, and only calls of the same kind meet.
int Channel::cast(const Vote& vote) noexcept {
  vote_ = vote;
  return MPI_Iallreduce(MPI_IN_PLACE, &vote_, sizeof(Vote) / sizeof(std::int64_t), MPI_INT64_T,
                        MPI_MAX, ranks_, &voting_);
}

void Channel::agree(const Statement& own) {
  if (!leaver_) {
    const std::int64_t digest = digest_of(own.request);
    check_status(
        cast({.digest = digest, .complement = ~digest, .refused = own.is_refusal() ? 1 : 0}));
    check_status(MPI_Wait(&voting_, MPI_STATUS_IGNORE));
    if (vote_.leaver >= 0) leaver_ = vote_.leaver;
  }
  if (leaver_) {
    throw Error(ErrorCode::unavailable, "rank " + std::to_string(*leaver_) +
                                            " has left: its runtime or its program has ended");
  }
  if (vote_.digest == ~vote_.complement && vote_.refused == 0) return;
  check_status(MPI_Allgather(&own, sizeof(Statement), MPI_BYTE, statements_.data(),
                             sizeof(Statement), MPI_BYTE, ranks_));
  throw verdict_on(statements_);
}

}  // namespace tenon::mpi
