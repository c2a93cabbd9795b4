// Numbers as files hold them, and records made of such numbers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace tenon::io {

/// An unsigned number of `size` bytes, the lowest first. It needs no alignment, so a struct of
/// these has exactly the layout of a record in a file.
template <std::size_t size>
class LittleEndian {
 public:
  static constexpr std::uint64_t max = UINT64_MAX >> (64 - (8 * size));

  constexpr LittleEndian(std::uint64_t number = 0) {
    for (std::size_t i = 0; i < size; ++i) bytes_[i] = static_cast<std::uint8_t>(number >> (8 * i));
  }

  constexpr operator std::uint64_t() const {
    std::uint64_t number = 0;
    for (std::size_t i = 0; i < size; ++i) number |= std::uint64_t{bytes_[i]} << (8 * i);
    return number;
  }

 private:
  std::array<std::uint8_t, size> bytes_{};
};

using U16 = LittleEndian<2>;
using U32 = LittleEndian<4>;
using U64 = LittleEndian<8>;

template <class Record>
concept Packed = alignof(Record) == 1;

template <Packed Record>
std::string encode(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof(Record)};
}

}  // namespace tenon::io
