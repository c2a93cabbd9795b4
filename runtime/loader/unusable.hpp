// Kernels that no call could ever reach.
#pragma once

#include "loader/plugin.hpp"

namespace tenon::loader {

struct Unusable {
  const dispatch::KernelRecord* kernel;
  std::string reason;
};

/// Those of a plugin that is about to be added, and those of others that have been waiting for its
/// ops or its backends. Of the kernels that share a plugin, an op and a reason, it gives one.
std::vector<Unusable> find_unusable(const dispatch::Dispatcher& runtime, TenonRegistry& added);

}  // namespace tenon::loader
