// Ownership of what the C ABI hands out: counted handles and text.
#pragma once

#include <string>
#include <tenon/error.hpp>
#include <utility>

namespace tenon::detail {

/// One reference to a C object, or none.
template <class T, void (*retain)(T*), void (*release)(T*)>
class Handle {
 public:
  Handle() = default;
  /// Takes over a reference.
  explicit Handle(T* pointer) noexcept : pointer_(pointer) {}
  Handle(const Handle& other) noexcept : pointer_(other.pointer_) {
    if (pointer_ != nullptr) retain(pointer_);
  }
  Handle(Handle&& other) noexcept : pointer_(other.take()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Handle() {
    if (pointer_ != nullptr) release(pointer_);
  }

  /// Adds a reference.
  static Handle share(T* pointer) noexcept {
    if (pointer != nullptr) retain(pointer);
    return Handle(pointer);
  }

  [[nodiscard]] T* get() const noexcept { return pointer_; }
  [[nodiscard]] T* take() noexcept { return std::exchange(pointer_, nullptr); }

 private:
  T* pointer_ = nullptr;
};

template <class Result, class... Parameters>
auto last_parameter(Result (*)(Parameters...)) -> decltype((std::type_identity<Parameters>{}, ...));

/// Calls a C function whose last parameter receives its result, and returns that or throws.
template <auto function, class... Arguments>
auto result_of(Arguments... arguments) {
  std::remove_pointer_t<typename decltype(last_parameter(function))::type> result{};
  check(function(arguments..., &result));
  return result;
}

/// Text for the C ABI, where a zero would end it early and so name something else.
inline const char* whole_text(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    raise(tenon_error_new(TENON_ERROR_INVALID_ARGUMENT,
                          "a path, a name or other text cannot contain a zero character"));
  }
  return text.c_str();
}

/// Copies and frees text from the C ABI.
inline std::string take_text(char* text) {
  const Owner owner(text, tenon_text_free);
  return text;
}

/// A zeroed C struct with its `size` set.
template <class Struct>
constexpr Struct sized() noexcept {
  Struct result{};
  result.size = sizeof(Struct);
  return result;
}

/// A C deleter for an object made by `new`.
template <class T>
void destroy(void* object) noexcept {
  delete static_cast<T*>(object);
}

}  // namespace tenon::detail
