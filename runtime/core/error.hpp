// Raising errors with formatted messages, and checking what arrives through the C ABI.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <tenon/device.hpp>
#include <tenon/dtype.hpp>
#include <tenon/error.hpp>
#include <tenon/shape.hpp>

namespace tenon::core {

template <class T>
concept Printable = std::same_as<T, Shape> || std::same_as<T, DType> || std::same_as<T, Device>;

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (Printable<T>) {
    return to_string(value);
  } else {
    return value;
  }
}

template <class T>
using Printed = std::conditional_t<Printable<T>, std::string, T>;

/// fmt::vformat, which is thus compiled once.
std::string vtext(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format that also takes shapes, dtypes and devices. Each unit that called fmt::format itself
/// would compile the whole library again.
template <class... Arguments>
[[gnu::cold, gnu::noinline]] std::string text(fmt::format_string<Printed<Arguments>...> pattern,
                                              const Arguments&... arguments) {
  // make_format_args takes no temporaries.
  const auto format = [](fmt::string_view checked, const auto&... values) {
    return vtext(checked, fmt::make_format_args(values...));
  };
  if constexpr (requires { pattern.get(); }) {  // From fmt 10 on.
    return format(pattern.get(), printable(arguments)...);
  } else {
    return format(pattern, printable(arguments)...);
  }
}

template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code,
                                                 fmt::format_string<Printed<Arguments>...> pattern,
                                                 const Arguments&... arguments) {
  throw Error(code, text<Arguments...>(pattern, arguments...));
}

/// Runs `body`, and puts "`subject`: " before the message of any Error that lacks it.
[[noreturn]] void rethrow_about(std::string_view subject, const Error& error);
template <class Body>
decltype(auto) about(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    rethrow_about(subject, error);
  }
}

/// Frees an error that says "declined" and returns false; throws any other.
bool accepted(TenonError* error);

/// What a pointer argument points to. Null is an error.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    fail(ErrorCode::invalid_argument, "{} is null", name);
  }
  return *pointer;
}

inline std::string_view required_text(const char* pointer, const char* name) {
  return &required(pointer, name);
}

/// An array argument, which may be null only if it is empty.
template <class T>
std::span<T> required_array(T* data, std::size_t count, const char* name) {
  return {count == 0 ? data : &required(data, name), count};
}

/// A copy of a struct that starts with its size, from a caller built against any release: members
/// that the caller lacks are zero, and those that this library lacks are left out.
template <class Struct>
Struct read_sized(const Struct* pointer, const char* name) {
  required(pointer, name);
  std::size_t size = 0;
  std::memcpy(&size, pointer, sizeof(size));
  if (size >= sizeof(Struct)) [[likely]] {
    return *pointer;
  }
  if (size <= sizeof(size)) fail(ErrorCode::invalid_argument, "the size of {} is not set", name);
  Struct result{};
  std::memcpy(&result, pointer, size);
  return result;
}

/// The same without the copy, unless the caller's struct is short: then it is padded in `buffer`.
template <class Struct>
const Struct& view_sized(const Struct* pointer, const char* name, Struct& buffer) {
  if (pointer != nullptr && pointer->size >= sizeof(Struct)) [[likely]] {
    return *pointer;
  }
  return buffer = read_sized(pointer, name);
}

/// Calls `visit` on each member of an array of such structs, whose stride is their size.
template <class Struct, class Visit>
void for_each_sized(const Struct* array, std::size_t count, const char* name, const Visit& visit) {
  const auto* position = reinterpret_cast<const std::byte*>(array);
  for (std::size_t i = 0; i < count; ++i) {
    const Struct member = read_sized(reinterpret_cast<const Struct*>(position), name);
    position += member.size;
    visit(member);
  }
}

/// A copy for the caller to free with tenon_text_free.
char* export_text(const std::string& text);

}  // namespace tenon::core
