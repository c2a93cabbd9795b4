// A kernel's attributes, by the names in its op's record.
#pragma once

#include <tenon/c/plugin.h>

#include <cstddef>
#include <cstring>
#include <string>
#include <tenon/error.hpp>

namespace tenon::cpu {

inline std::size_t attribute_index(const TenonCall& call, const char* name) {
  for (std::size_t i = 0; i < call.attribute_count; ++i) {
    if (std::strcmp(call.op->attributes[i].name, name) == 0) return i;
  }
  throw Error(ErrorCode::plugin, std::string("the kernel sees no attribute named ") + name);
}

inline const TenonValue& attribute_of(const TenonCall& call, const char* name) {
  return call.attributes[attribute_index(call, name)];
}

}  // namespace tenon::cpu
