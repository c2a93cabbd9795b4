// World: one runtime's way to its ranks, which opens MPI when it is first wanted.
#pragma once

#include <memory>
#include <mutex>
#include <tenon/plugin/registry.hpp>

#include "communicator.hpp"
#include "environment.hpp"

namespace tenon::mpi {

class World {
 public:
  /// Opens MPI at once if the host gives a communicator, or the config asks for a share.
  explicit World(Registry& registry);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  Communicator& communicator();

 private:
  /// Takes what tenon_mpi_open does.
  void join(const void* given);

  TenonRuntime* runtime_;
  std::optional<Launcher> launcher_ = find_launcher();
  std::mutex mutex_;
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace tenon::mpi
