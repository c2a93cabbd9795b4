// The helpers of the process, on which all runtimes draw.
#include "backend/crew.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "support/processors.hpp"

namespace tenon::cpu {
namespace {

constinit std::atomic<Crew*> current_crew = nullptr;
// Written only in a child that has no other thread yet.
constinit bool is_forked_child = false;

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    current_crew = nullptr;
    is_forked_child = true;
  });
}

std::size_t most_helpers() {
  const auto online = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::max({online, support::allowed_processors().count(), 1}) - 1;
}

}  // namespace

Crew::Crew(bool is_forked) : helpers_(most_helpers()), workers_(helpers_.size(), is_forked) {}

Crew& Crew::get() {
  Crew* known = current_crew;
  if (known != nullptr) [[likely]] {
    return *known;
  }
  std::unique_ptr<Crew> made(new Crew(is_forked_child));
  return current_crew.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

std::span<Helper> Crew::helpers() {
  return std::span(helpers_).first(std::min(helpers_.size(), workers_.limit()));
}

void Crew::rouse() noexcept {
  using enum Helper::Need;
  int roused = 0;
  for (std::size_t i = 0; i < helpers_.size() && roused < 2; ++i) {
    Helper& helper = helpers_[i];
    if (helper.need == nothing) continue;
    const Helper::Need need = helper.need.exchange(nothing);
    if (need == waking) helper.wake();
    const auto task = [](void* crew, std::size_t index) { static_cast<Crew*>(crew)->serve(index); };
    if (need == thread && !workers_.start(i, task, this)) {
      helper.need = thread;
    } else if (need != nothing) {
      ++roused;
    }
  }
}

void Crew::serve(std::size_t index) noexcept {
  helpers_[index].serve(workers_.are_shared(), [this] { rouse(); });
}

}  // namespace tenon::cpu
