// The sequence from which a runtime's random ops draw when they are given no seed.
#include "core/random_sequence.hpp"

#include <mutex>

#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/runtime.hpp"

namespace tenon::core {
namespace {

/// Guards every sequence. Never destroyed, as a host's globals may need it.
ForkSafeMutex* const sequence_mutex = new ForkSafeMutex;

}  // namespace

Draw RandomSequence::peek() const {
  const std::scoped_lock lock(*sequence_mutex);
  return next_;
}

Draw RandomSequence::next() {
  const std::scoped_lock lock(*sequence_mutex);
  return {next_.seed, next_.index++};
}

void RandomSequence::set(Draw next) {
  const std::scoped_lock lock(*sequence_mutex);
  next_ = next;
}

}  // namespace tenon::core

using namespace tenon::core;

TenonError* tenon_random_state(TenonRuntime* runtime, uint64_t* seed, uint64_t* draws) {
  return tenon::guard([&] {
    const Draw next = required(runtime, "runtime").random().peek();
    required(seed, "seed") = next.seed;
    required(draws, "draws") = next.index;
  });
}

TenonError* tenon_random_set_state(TenonRuntime* runtime, uint64_t seed, uint64_t draws) {
  return tenon::guard([&] { required(runtime, "runtime").random().set({seed, draws}); });
}
