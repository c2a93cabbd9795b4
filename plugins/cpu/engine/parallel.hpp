// The engines' way to the runtime's threads.
#pragma once

#include <cstdint>
#include <tenon/detail/resources.hpp>

namespace tenon::cpu {

/// Calls `body(begin, end)` on ranges that cover [0, count), none much shorter than `grain`.
template <class Body>
void share_out(TenonRuntime* runtime, std::int64_t count, std::int64_t grain, const Body& body) {
  if (count < 2 * grain) {
    body(0, count);
  } else {
    detail::parallel_for(runtime, count, grain, body);
  }
}

}  // namespace tenon::cpu
