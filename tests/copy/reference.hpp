// Checks a copy, bit for bit, against a plain loop over tenon::cast.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <span>
#include <tenon/runtime.hpp>
#include <vector>

namespace tenon::test {

/// How one side of a copy lies in memory.
struct Side {
  DType dtype;
  Strides strides;
  /// For the target: how many elements past the start of a cache line its lowest one lies.
  std::int64_t shift = 0;
};

/// The strides of `shape` where the axes lie in memory in this order, the last innermost. By
/// default they are row-major.
Strides strides_for(const Shape& shape, const Shape& order = {});

/// Seeded bytes.
std::vector<std::byte> random_bytes(std::size_t count);

/// Whether a copy of random bits writes the right elements, and no other byte among or near them.
testing::AssertionResult copies_right(const Runtime& runtime, const Shape& shape,
                                      const Side& target, const Side& source);

/// The same for given consecutive elements.
testing::AssertionResult casts_right(const Runtime& runtime, DType to, DType from,
                                     std::span<const std::byte> elements);

}  // namespace tenon::test
