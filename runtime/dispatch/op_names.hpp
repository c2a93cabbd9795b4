// Op names as small integers, shared by every runtime of the process.
#pragma once

#include <tenon/c/call.h>

#include <string>
#include <string_view>

namespace tenon::dispatch {

/// A malformed name is an error.
TenonOpId intern(std::string_view name);
std::string name_of(TenonOpId id);

}  // namespace tenon::dispatch
