// Turns elements into unsigned keys that compare as the elements sort, and indices into places.
#pragma once

#include "dialect/dialect.cuh"
#include "dialect/fault.cuh"
#include "kernels/elements.cuh"

namespace tenon::gpu {

/// The key of a complex128.
struct WideKey {
  uint64 major;
  uint64 minor;

  TENON_DEVICE WideKey operator~() const { return {~major, ~minor}; }
  TENON_DEVICE bool operator<(const WideKey& other) const {
    return major == other.major ? minor < other.minor : major < other.major;
  }
};

template <int bytes>
using KeyOf = Conditional<bytes == 16, WideKey, Conditional<bytes == 8, uint64, uint32>>;

/// The two zeros have one key, and all NaNs the one after infinity's.
template <class Key>
TENON_DEVICE Key floating_key(const Encoding& encoding, Key bits) {
  const auto sign = static_cast<Key>(encoding.sign_bit());
  const auto infinity = static_cast<Key>(encoding.infinity);
  const Key magnitude = bits & (sign - 1);
  if (magnitude > infinity) return sign + infinity + 1;
  return bits == magnitude ? sign + magnitude : sign - magnitude;
}

/// After all numbers come x + NaN i, then NaN + y i, then NaN + NaN i.
TENON_DEVICE WideKey complex_key(const Encoding& encoding, const char* address) {
  const uint64 nan = encoding.sign_bit() + encoding.infinity + 1;
  const uint64 real = floating_key(encoding, encoding.read(address));
  const uint64 imag = floating_key(encoding, encoding.read(address + encoding.bytes));
  if (real == nan) return {nan + 1, imag};
  return imag == nan ? WideKey{nan, real} : WideKey{real, imag};
}

/// `Key` is at least as wide as the element.
template <class Key>
TENON_DEVICE Key key_at(const Encoding& encoding, const char* address) {
  if constexpr (is_same<Key, WideKey>) {
    return complex_key(encoding, address);
  } else {
    if (sizeof(Key) == 8 && encoding.kind == Encoding::complex_pair) {
      const WideKey parts = complex_key(encoding, address);
      return static_cast<Key>(parts.major << 32 | parts.minor);
    }
    const auto bits = static_cast<Key>(encoding.read(address));
    if (encoding.kind == Encoding::floating) return floating_key(encoding, bits);
    if (encoding.kind == Encoding::integer) return bits ^ static_cast<Key>(encoding.sign_bit());
    return encoding.kind == Encoding::boolean && bits != 0 ? 1 : bits;
  }
}

/// The place that the bits of an index name. One out of range is noted, and gives the axis's size.
TENON_DEVICE int64 place_of(const Encoding& encoding, uint64 bits, const IndexedAxis& axis) {
  const bool is_negative = encoding.kind == Encoding::integer && bits >= encoding.sign_bit();
  const uint64 index = is_negative ? bits - 2 * encoding.sign_bit() : bits;
  const auto size = static_cast<uint64>(axis.size);
  const uint64 place = is_negative ? index + size : index;
  if (place < size) return static_cast<int64>(place);
  if (is_negative) {
    note_index_fault(axis.fault, static_cast<int64>(index), axis.number, axis.size);
  } else {
    note_index_fault(axis.fault, index, axis.number, axis.size);
  }
  return axis.size;
}

}  // namespace tenon::gpu
