// Reads elements whose dtype a kernel learns only when it runs. All threads take the same branches,
// which costs little, and one compiled kernel serves many dtypes.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// How the bits of a dtype stand for numbers.
struct Encoding {
  enum Kind : int32 { boolean, natural, integer, floating, complex_pair };

  Kind kind;
  /// Of an element, or of each part of a complex one.
  int32 bytes;
  /// The bits of a floating infinity.
  uint64 infinity;

  [[nodiscard]] TENON_DEVICE uint64 sign_bit() const { return uint64{1} << (8 * bytes - 1); }

  [[nodiscard]] TENON_DEVICE uint64 read(const char* address) const {
    if (bytes == 8) return *reinterpret_cast<const uint64*>(address);
    if (bytes == 4) return *reinterpret_cast<const uint32*>(address);
    if (bytes == 2) return *reinterpret_cast<const uint16*>(address);
    return *reinterpret_cast<const uint8*>(address);
  }

  TENON_DEVICE void write(char* address, uint64 bits) const {
    if (bytes == 8) *reinterpret_cast<uint64*>(address) = bits;
    if (bytes == 4) *reinterpret_cast<uint32*>(address) = static_cast<uint32>(bits);
    if (bytes == 2) *reinterpret_cast<uint16*>(address) = static_cast<uint16>(bits);
    if (bytes == 1) *reinterpret_cast<uint8*>(address) = static_cast<uint8>(bits);
  }
};

/// The axis that some indices point into.
struct IndexedAxis {
  int64 number;
  int64 size;
  IndexFault* fault;
};

}  // namespace tenon::gpu
