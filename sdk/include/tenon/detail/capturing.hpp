// What lets objects with state, such as modules, serve inside a function that is being captured.
#pragma once

#include <tenon/c/compile.h>

#include <cstdint>
#include <memory>
#include <tenon/error.hpp>

namespace tenon::detail {

/// During a capture: ties the graph to the present value of `word`, which lies in `owner`.
template <class Owner>
void watch(const std::shared_ptr<Owner>& owner, const std::int64_t& word, bool is_counter) {
  if (tenon_is_capturing() == 0) return;
  using Share = std::shared_ptr<Owner>;
  const TenonWatch raw{sizeof(raw), &word, is_counter ? 1 : 0,
                       [](void* share) { delete static_cast<Share*>(share); }, new Share(owner)};
  check(tenon_capture_watch(&raw));
}

/// Runs `body` eagerly, even during a capture.
template <class Body>
void outside_capture(const Body& body) {
  const auto run = [](void* state) { return guard(*static_cast<const Body*>(state)); };
  check(tenon_capture_outside(run, const_cast<Body*>(&body)));
}

}  // namespace tenon::detail
