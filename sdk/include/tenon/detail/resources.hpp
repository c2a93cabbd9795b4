// A runtime's threads and a call's scratch memory, for code that needs no tensors.
#pragma once

#include <tenon/c/plugin.h>
#include <tenon/c/runtime.h>
#include <tenon/c/tensor.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <tenon/error.hpp>

namespace tenon::detail {

template <class Body>
void parallel_for(TenonRuntime* runtime, std::int64_t count, std::int64_t grain, const Body& body) {
  const auto run = [](void* state, std::int64_t begin, std::int64_t end) {
    return guard([&] { (*static_cast<const Body*>(state))(begin, end); });
  };
  check(tenon_parallel_for(runtime, count, grain, run, const_cast<Body*>(&body)));
}

template <class T>
T* scratch(TenonCall& call, std::size_t count) {
  void* memory = nullptr;
  const std::size_t bytes = count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T);
  check(tenon_call_scratch(&call, bytes, &memory));
  return static_cast<T*>(memory);
}

template <class T, class Fill>
const T* derived(TenonCall& call, TenonTensor* constant, const char* name,
                 std::initializer_list<std::int64_t> key, std::size_t count, const Fill& fill) {
  if ((constant->flags & TENON_TENSOR_FROZEN) == 0 || count > SIZE_MAX / sizeof(T)) return nullptr;
  const auto run = [](void* state, void* memory) {
    return guard([&] { (*static_cast<const Fill*>(state))(static_cast<T*>(memory)); });
  };
  const TenonDerivation derivation{
      sizeof(derivation),      name, key.begin(), key.size(), count * sizeof(T), run,
      const_cast<Fill*>(&fill)};
  const void* memory = nullptr;
  check(tenon_call_derive(&call, constant, &derivation, &memory));
  return static_cast<const T*>(memory);
}

}  // namespace tenon::detail
