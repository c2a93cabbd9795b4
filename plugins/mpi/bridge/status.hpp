// Turning MPI's error codes into exceptions.
#pragma once

#include <mpi.h>

#include <array>
#include <string>
#include <tenon/error.hpp>

namespace tenon::mpi {

inline void check_status(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(ErrorCode::io, "MPI failed: " + std::string(text.data(), length));
}

}  // namespace tenon::mpi
