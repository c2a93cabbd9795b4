// Errors about files. Code states the cause where it finds it, and its callers add the place.
#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "core/error.hpp"
#include "core/escape.hpp"
#include "io/text.hpp"

namespace tenon::io {

using core::fail;

/// Reports a system call that failed, such as "cannot write: No space left on device".
[[noreturn]] inline void fail_system(std::string_view action, int number = errno) {
  fail(ErrorCode::io, "cannot {}: {}", action, std::generic_category().message(number));
}

/// Runs `body`, and names the file in any Error that it throws.
template <class Body>
decltype(auto) in_file(std::string_view path, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", core::escaped(path), error.what());
  }
}

/// Runs `body`, and names the tensor in any Error that it throws.
template <class Body>
decltype(auto) in_tensor(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "tensor {}: {}", quote(name), error.what());
  }
}

}  // namespace tenon::io
