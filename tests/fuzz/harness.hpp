// What all fuzz targets share: a runtime, a folder, and the checks that hold for any input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/runtime.hpp>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);
[[gnu::visibility("default")]] std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data,
                                                                   std::size_t size,
                                                                   std::size_t capacity,
                                                                   unsigned seed);
}
// NOLINTEND(readability-identifier-naming)

namespace tenon::fuzz {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Ends the process unless the property holds, which makes libFuzzer keep the input.
void require(bool holds, std::string_view property, std::string_view detail = {});

/// The path of a plugin in build/release, which serves an instrumented libtenon as the ABI is C.
std::string plugin_path(const std::string& name);
/// They name the CPU plugin alone.
const RuntimeOptions& runtime_options();
/// It has one thread, and little memory.
const Runtime& runtime();

/// A path in the process's own temporary folder.
std::string scratch_path(const std::string& name);
/// Writes a file there, and returns its path.
std::string write_file(const std::string& name, std::string_view content);
std::string read_file(const std::string& path);

/// Runs `body`, and returns its error, if any. That must be Tenon's own, and fit to print.
std::optional<Error> attempt(const std::function<void()>& body);

/// The same for a parser. If it refuses, it must have held little more than `allowance` bytes.
std::optional<Error> attempt_within(std::size_t allowance, const std::function<void()>& body);

/// Whether two tensors have the same dtype, shape and bits. Any nonzero bool counts as true.
bool same(const Tensor& a, const Tensor& b);

/// What is due after every input: no tensor is left over, and the runtime still computes.
void check_runtime();

}  // namespace tenon::fuzz
