// The stable order of keys of any size, from a sort of 64-bit words.
#pragma once

#include <cstdint>
#include <span>

#include "sort/words.hpp"

namespace tenon::cpu {

/// Fills `order` with the positions of as many keys, from the smallest key to the largest, and for
/// equal keys from the first to the last. There is at least one.
template <class Key>
void rank_keys(const Processor& processor, const Key* keys, std::span<std::int64_t> order);

}  // namespace tenon::cpu
