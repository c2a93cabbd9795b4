// Fuzzes the readers of .npy and .npz files. An input is a file.
#include <random>

#include "harness.hpp"
#include "tensor_files.hpp"

using namespace tenon::fuzz;

namespace {

/// A ZIP archive says most things twice, so this changes a few bytes wherever they occur.
void change_everywhere(std::uint8_t* data, std::size_t size, unsigned seed) {
  constexpr std::size_t width = 4;
  std::minstd_rand random(seed);
  const std::string_view file = as_text(data, size);
  const std::string old(file.substr(random() % size, width));
  std::string changed = old;
  changed[random() % old.size()] = static_cast<char>(random());
  for (std::size_t at = file.find(old); at != std::string_view::npos; at = file.find(old, at + 1)) {
    changed.copy(reinterpret_cast<char*>(data + at), changed.size());
  }
}

/// The header of a .npy file ends with a line feed.
void mend_header_size(std::uint8_t* data, std::size_t size) {
  constexpr std::size_t header_start = 10;
  const std::string_view file = as_text(data, size);
  const std::size_t last = file.find('\n', header_start);
  if (!file.starts_with("\x93NUMPY\1") || last == std::string_view::npos) return;
  const std::size_t length = last + 1 - header_start;
  data[header_start - 2] = static_cast<std::uint8_t>(length);
  data[header_start - 1] = static_cast<std::uint8_t>(length >> 8);
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_tensor_file(as_text(data, size));
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed) {
  if (as_text(data, size).starts_with("PK") && seed % 2 == 0) {
    change_everywhere(data, size, seed);
    return size;
  }
  size = LLVMFuzzerMutate(data, size, capacity);
  if (seed % 4 != 0) mend_header_size(data, size);
  return size;
}
