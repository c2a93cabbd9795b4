// The launchers' variables, and the two binary interfaces that MPI libraries have.
#include "environment.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string>
#include <string_view>
#include <tenon/error.hpp>

namespace tenon::mpi {
namespace {

#ifdef OPEN_MPI
constexpr bool is_for_open_mpi = true;
std::string own_library() {
  return "Open MPI " + std::to_string(OMPI_MAJOR_VERSION) + "." +
         std::to_string(OMPI_MINOR_VERSION);
}
#else
constexpr bool is_for_open_mpi = false;
std::string own_library() {
#ifdef MPICH_VERSION
  return "MPICH " MPICH_VERSION;
#else
  return "another MPI";
#endif
}
#endif

std::optional<int> number_in(const char* variable) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  const std::string_view text = value != nullptr ? value : "";
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 0) return {};
  return number;
}

}  // namespace

std::optional<Launcher> find_launcher() {
  // Slurm comes last, because an mpirun may run inside one of its steps.
  constexpr std::array<std::array<const char*, 2>, 4> variables{
      {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
       {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
       {"PMI_SIZE", "PMI_RANK"},
       {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}}};
  for (const auto& [size_variable, rank_variable] : variables) {
    if (const auto size = number_in(size_variable)) {
      return Launcher{size_variable, *size, number_in(rank_variable).value_or(0)};
    }
  }
  return {};
}

void check_launcher(const std::optional<Launcher>& launcher, int world_size) {
  if (!launcher || launcher->size <= 1 || world_size > 1) return;
  throw Error(ErrorCode::unavailable,
              "the launcher started " + std::to_string(launcher->size) + " ranks, but " +
                  own_library() + " sees only this one; use its own mpirun, or unset " +
                  launcher->size_variable + " if each process is to work alone");
}

void check_hosts_library() {
  // It may be called before MPI_Init, and has no handle among its arguments.
  auto* const describe =
      reinterpret_cast<int (*)(char*, int*)>(dlsym(RTLD_DEFAULT, "MPI_Get_library_version"));
  if (describe == nullptr) return;
  // MPICH writes up to 8192.
  std::string name(std::size_t{1} << 16, '\0');
  int length = 0;
  describe(name.data(), &length);
  // Libraries that derive from Open MPI have names of their own.
  const bool is_open_mpi =
      name.starts_with("Open MPI") || dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != nullptr;
  if (is_open_mpi == is_for_open_mpi) return;
  name.resize(std::min(name.find_first_of(std::string_view(",\n\0", 3)), std::size_t{80}));
  std::ranges::replace(name, '\t', ' ');
  throw Error(ErrorCode::unavailable,
              "the host uses \"" + name + "\", but the plugin mpi was built for " + own_library() +
                  "; build Tenon with the host's mpicc as CMake's MPI_C_COMPILER");
}

}  // namespace tenon::mpi
