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

std::unique_ptr<Communicator> open(const void* given) {
  check_hosts_library();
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

std::optional<MPI_Comm> given_communicator(const Registry& registry) try {
  return registry.object<MPI_Comm>("communicator");
} catch (const Error&) {
  // That of another MPI has another size.
  check_hosts_library();
  throw;
}

}  // namespace

World::World(Registry& registry) : runtime_(registry.runtime().raw()) {
  if (launcher_) tenon_random_set_rank(runtime_, launcher_->rank);
  const bool shares_node = registry.option<bool>("share_node").value_or(false);
  // The host may free its communicator as soon as the runtime has started.
  if (const auto given = given_communicator(registry)) {
    check_not_forked();
    join(&*given);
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

void World::join(const void* given) {
  std::unique_ptr<Communicator> ranks = open(given);
  if (given == nullptr) check_launcher(launcher_, ranks->membership().size);
  tenon_random_set_rank(runtime_, ranks->membership().world_rank);
  communicator_ = std::move(ranks);
}

Communicator& World::communicator() {
  check_not_forked();
  const std::scoped_lock lock(mutex_);
  if (communicator_ == nullptr) join(nullptr);
  return *communicator_;
}

}  // namespace tenon::mpi
