// A runtime with a test's own ops.
#pragma once

#include <string>
#include <tenon/plugin.hpp>

namespace tenon::test {

/// `body` registers them, as the plugin "acme".
template <class Body>
Runtime with_ops(Body body, const std::string& config = "{}") {
  Runtime runtime = Runtime::from_json(config);
  add_plugin(runtime, "acme", body);
  return runtime;
}

}  // namespace tenon::test
