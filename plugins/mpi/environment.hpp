// What the process shows of its launcher and of the host's MPI, before any MPI is started.
#pragma once

#include <optional>

namespace tenon::mpi {

/// What a launcher's environment variables say.
struct Launcher {
  const char* size_variable;
  int size;
  int rank;
};

std::optional<Launcher> find_launcher();

/// Throws if the launcher started several ranks, of which MPI knows only this one.
void check_launcher(const std::optional<Launcher>& launcher, int world_size);

/// Throws if the host has an MPI that the bridge was not built for. Its calls would go there.
void check_hosts_library();

}  // namespace tenon::mpi
