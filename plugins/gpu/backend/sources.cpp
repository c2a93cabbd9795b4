// Generates a kernel's entry point, and finds the headers that it needs.
#include "backend/sources.hpp"

#include <tenon/c/call.h>

#include <algorithm>

namespace tenon::gpu {

std::vector<SourceFile> headers_of(std::string_view source) {
  std::vector<SourceFile> found;
  const auto add_those_in = [&](std::string_view text) {
    for (const SourceFile& file : embedded_sources()) {
      if (text.find(file.name) != std::string_view::npos &&
          std::ranges::find(found, file.name, &SourceFile::name) == found.end()) {
        found.push_back(file);
      }
    }
  };
  add_those_in(source);
  for (std::size_t searched = 0; searched != found.size();) add_those_in(found[searched++].text);
  return found;
}

std::string whole_source(const KernelSource& kernel, std::size_t argument_bytes, int most_threads) {
  // The compiler's messages then count lines as the text's author does.
  std::string text = "#include \"dialect/dialect.cuh\"\n#line 1\n" + kernel.text;
  text += "\n\n#include \"dialect/entry.cuh\"\n";
  text += "using TenonArguments = tenon::gpu::ArgumentsOf<decltype(" + kernel.function + ")>;\n";
  text += "static_assert(tenon::gpu::fills<TenonArguments, " + std::to_string(argument_bytes) +
          ">, \"the arguments do not have the sizes of the function's parameters\");\n";
  text += "TENON_ENTRY(" + std::to_string(most_threads) + ", TenonArguments arguments) {\n";
  text += "  tenon::gpu::unpack<" + kernel.function + " >(arguments);\n}\n";
  return text;
}

}  // namespace tenon::gpu
