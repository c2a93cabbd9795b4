// Turns runs of elements into keys and back, so that all else is compiled once for each key size.
#pragma once

#include <cstdint>
#include <variant>

#include "sort/keys.hpp"
#include "vector/target.hpp"

namespace tenon::cpu {

/// Keys are XORed with `flip`, which is 0 for rising order and -1 for falling.
template <class Key>
struct Codec {
  /// Returns whether `decode` would change an element's bits, as those of -0.
  bool (*encode)(Key* keys, const void* elements, std::int64_t count, Key flip);
  /// May work in place if keys and elements have one size. Null for complex dtypes.
  void (*decode)(void* elements, const Key* keys, std::int64_t count, Key flip);
  /// Overwrites the zeros and NaNs in a decoded, sorted row with those of its source, in their
  /// order there. Null for all but floating dtypes.
  void (*restore)(void* sorted, const void* source, std::int64_t count, Key flip);
  /// The position of the first key below `bound`, or `count`.
  std::int64_t (*find_below)(const Key* keys, std::int64_t count, Key bound);
};

using AnyCodec = std::variant<Codec<std::int32_t>, Codec<std::int64_t>, Codec<Int128>>;

AnyCodec codec_for(Target target, DType dtype);

}  // namespace tenon::cpu
