// The one error that all ranks give for a call on which they do not agree.
#pragma once

#include <array>
#include <span>

#include "request.hpp"

namespace tenon::mpi {

/// What one rank says of its call. It is sent as bytes.
struct Statement {
  [[nodiscard]] bool is_refusal() const { return code != ErrorCode{}; }

  Request request;
  ErrorCode code{};
  /// Why it was refused. It ends in a zero.
  std::array<char, 252> reason{};
};

/// From each rank's statement, in order.
Error verdict_on(std::span<const Statement> statements);

}  // namespace tenon::mpi
