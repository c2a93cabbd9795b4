// Failures: the exception that the C++ API throws, and its passage through the C ABI.
#pragma once

#include <tenon/c/base.h>

#include <new>
#include <stdexcept>
#include <string>

namespace tenon {

/// What kind of thing went wrong. See the TENON_ERROR constants.
enum class ErrorCode : TenonErrorCode {
  invalid_argument = TENON_ERROR_INVALID_ARGUMENT,
  shape = TENON_ERROR_SHAPE,
  dtype = TENON_ERROR_DTYPE,
  out_of_range = TENON_ERROR_OUT_OF_RANGE,
  not_found = TENON_ERROR_NOT_FOUND,
  unsupported = TENON_ERROR_UNSUPPORTED,
  unavailable = TENON_ERROR_UNAVAILABLE,
  out_of_memory = TENON_ERROR_OUT_OF_MEMORY,
  config = TENON_ERROR_CONFIG,
  plugin = TENON_ERROR_PLUGIN,
  io = TENON_ERROR_IO,
  format = TENON_ERROR_FORMAT,
  gradient = TENON_ERROR_GRADIENT,
  device = TENON_ERROR_DEVICE,
  foreign = TENON_ERROR_FOREIGN,
  declined = TENON_ERROR_DECLINED,
  linalg = TENON_ERROR_LINALG,
  capture = TENON_ERROR_CAPTURE,
  stopped = TENON_ERROR_STOPPED,
};

/// Every failure of the C++ API.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

namespace detail {

/// Frees a pointer at the end of a scope, without the time that <memory> takes to compile.
template <class T>
class Owner {
 public:
  Owner(T* pointer, void (*free)(T*)) noexcept : pointer_(pointer), free_(free) {}
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    if (pointer_ != nullptr) free_(pointer_);
  }

  void dismiss() noexcept { pointer_ = nullptr; }

 private:
  T* pointer_;
  void (*free_)(T*);
};

[[noreturn, gnu::cold, gnu::noinline]] inline void raise(TenonError* error) {
  const Owner owner(error, tenon_error_free);
  throw Error(static_cast<ErrorCode>(tenon_error_code(error)), tenon_error_message(error));
}

/// The exception being handled, as a C error.
[[gnu::cold, gnu::noinline]] inline TenonError* current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return tenon_error_new(static_cast<TenonErrorCode>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return tenon_error_new(TENON_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return tenon_error_new(TENON_ERROR_FOREIGN, error.what());
  } catch (...) {
    return tenon_error_new(TENON_ERROR_FOREIGN, "threw something that is not a std::exception");
  }
}

}  // namespace detail

/// Throws, and frees, the error that a C function returned, if any.
inline void check(TenonError* error) {
  if (error != nullptr) [[unlikely]] {
    detail::raise(error);
  }
}

namespace detail {

/// A name from a file or a user, as a message may hold it.
inline std::string shown(const std::string& name) {
  char buffer[400];
  tenon_escape(name.c_str(), buffer, sizeof(buffer));
  return buffer;
}

}  // namespace detail

/// Runs `body` and returns what it throws as a C error. Wrap the body of a C callback in it.
template <class Body>
TenonError* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return detail::current_error();
  }
}

}  // namespace tenon
