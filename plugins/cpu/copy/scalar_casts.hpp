// Casts one element at a time, in baseline instructions. Every target uses them for short ranges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <tenon/cast.hpp>

namespace tenon::cpu {

template <std::size_t size>
void copy_elements(void* target, const void* source, std::size_t count) {
  std::memcpy(target, source, count * size);
}

template <class To, class From>
[[gnu::noinline]] void cast_scalars(void* target, const void* source, std::size_t count) {
  // A bool may be any byte, which C++'s own bool may not.
  using Stored = std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From>;
  auto* const to = static_cast<To*>(target);
  const auto* const from = static_cast<const Stored*>(source);
  for (std::size_t i = 0; i < count; ++i) to[i] = cast<To>(static_cast<From>(from[i]));
}

}  // namespace tenon::cpu
