// The text that a compiler gets: the embedded headers, and a kernel with its entry point.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::gpu {

struct SourceFile {
  std::string_view name;
  std::string_view text;
};

/// A kernel is a device function that returns nothing.
struct KernelSource {
  /// Its definition, or an #include of it. dialect/dialect.cuh is included first.
  std::string text;
  /// Its full name, with any template arguments.
  std::string function;
};

/// The files of dialect/ and kernels/ that run on the GPU, and <tenon/accessor.hpp>, by the names
/// with which they include each other.
std::span<const SourceFile> embedded_sources();

/// The embedded files that `source` names, those that they name, and so on.
std::vector<SourceFile> headers_of(std::string_view source);

/// The whole text of a kernel, with a `tenon_entry` for blocks of up to `most_threads`. It compiles
/// only if the function's arguments take `argument_bytes`, each from a multiple of 16.
std::string whole_source(const KernelSource& kernel, std::size_t argument_bytes, int most_threads);

}  // namespace tenon::gpu
