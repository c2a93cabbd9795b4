// Fuzzes the reader of safetensors files. An input is a file.
#include "harness.hpp"
#include "tensor_files.hpp"

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_tensor_file(as_text(data, size));
  return 0;
}

/// Mostly mends the stated size of the header, which ends with a brace.
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed) {
  constexpr std::size_t header_start = 8;
  size = LLVMFuzzerMutate(data, size, capacity);
  const std::size_t last = as_text(data, size).rfind('}');
  if (seed % 4 != 0 && last != std::string_view::npos && last >= header_start) {
    const std::uint64_t length = last + 1 - header_start;
    for (std::size_t i = 0; i < header_start; ++i) {
      data[i] = static_cast<std::uint8_t>(length >> (8 * i));
    }
  }
  return size;
}
