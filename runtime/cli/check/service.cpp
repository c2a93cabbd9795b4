// Checks that each of a plugin's kernels has served: right results may have come from elsewhere.
#include <algorithm>

#include "../report.hpp"
#include "checks.hpp"
#include "trial.hpp"

namespace tenon::cli {
namespace {

enum class Service : std::uint8_t { untried, none, some };

/// Tries the cases until the plugin has carried one out.
Service service_in(const Subject& subject, const Op& op, const Device& device, DType dtype) {
  const auto is_its_row = [&](const ProfileRow& row) {
    return row.name == op.name && row.device == device;
  };
  Service service = Service::untried;
  for (const Case& call : cases_of(op, dtype)) {
    const auto run = [&] {
      const Trial trial({subject.runtime, device}, op, call);
      for (const Layout layout : {Layout::contiguous, Layout::transposed}) {
        std::ignore = trial.run({layout, layout, layout});
      }
    };
    try {
      if (subject.count_served(run, is_its_row) != 0) return Service::some;
      service = Service::none;
    } catch (const Error&) {
      // Whether the op may refuse this has been checked.
      continue;
    }
  }
  return service;
}

}  // namespace

void check_service(Row& row, const Subject& subject, const Op& op, const Device& device) {
  for (const OpKernel& kernel : op.kernels) {
    if (!kernel.is_own || kernel.device_type != device.type()) continue;
    for (const DTypeSet group : kernel.dtype_groups) {
      Service best = Service::untried;
      Json names = Json::array();
      for (const DType dtype : subject.enabled(DTypeSet(group.bits() & op.dtypes.bits()))) {
        if (best != Service::some) best = std::max(best, service_in(subject, op, device, dtype));
        names.push_back(to_string(dtype));
      }
      if (best != Service::none) continue;
      row.faults.push_back(op.name + ", " + joined(names) +
                           ": the plugin served none of the calls: it declined them all, or a "
                           "kernel of higher priority took them");
    }
  }
}

}  // namespace tenon::cli
