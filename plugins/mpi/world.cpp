// Finding and opening the bridge.
#include "world.hpp"

#include <mpi.h>
#include <pthread.h>

#include "signals.hpp"
#include "support/library.hpp"

namespace tenon::mpi {
namespace {

/// Only a child's one thread ever writes it.
constinit bool is_forked = false;

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
}

void check_not_forked() {
  if (is_forked) throw Error(ErrorCode::unavailable, "a forked child cannot use MPI");
}

std::unique_ptr<Communicator> open(const MPI_Comm* given) {
  Dl_info plugin{};
  dladdr(&is_forked, &plugin);
  const std::filesystem::path path =
      support::resolve_links(plugin.dli_fname).parent_path().parent_path() / TENON_MPI_BRIDGE;
  const auto load = [&] {
    const KeepSignals kept;
    return support::Library({path}, "it belongs one folder above the plugin mpi");
  };
  const support::Library bridge = load();
  return std::unique_ptr<Communicator>(
      bridge.find<decltype(tenon_mpi_open)>("tenon_mpi_open")(given));
}

}  // namespace

World::World(Registry& registry) {
  const bool shares_node = registry.option<bool>("share_node").value_or(false);
  // The host may free its communicator as soon as the runtime has started.
  if (const auto given = registry.object<MPI_Comm>("communicator")) {
    check_not_forked();
    communicator_ = open(&*given);
  }
  if (shares_node) {
    const Membership& place = communicator().membership();
    registry.set_share(
        {.index = place.node_rank, .count = place.node_size, .processors = place.processors});
  }
}

World::~World() {
  // It is the parent's to end.
  if (is_forked) std::ignore = communicator_.release();
}

Communicator& World::communicator() {
  check_not_forked();
  const std::scoped_lock lock(mutex_);
  if (communicator_ == nullptr) communicator_ = open(nullptr);
  return *communicator_;
}

}  // namespace tenon::mpi
