// Fuzzes the reader of GGUF files. An input is a file.
#include "harness.hpp"
#include "tensor_files.hpp"

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_tensor_file(as_text(data, size));
  return 0;
}
