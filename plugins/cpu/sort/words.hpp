// Sorts signed integers in place, which is what every sort comes down to.
#pragma once

#include <tenon/c/base.h>

#include <cstdint>
#include <span>

#include "vector/target.hpp"

namespace tenon::cpu {

/// What a sort runs on.
struct Processor {
  TenonRuntime* runtime;
  Target target;
};

/// A long range is shared among the runtime's threads.
void sort_words(const Processor& processor, std::span<std::int32_t> words);
void sort_words(const Processor& processor, std::span<std::int64_t> words);

}  // namespace tenon::cpu
