// A mock NVRTC, in the same library as the mock libcuda. It compiles for the simulator's fibers, so
// with it the CUDA plugin gives real results.
#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#include <cstring>
#include <mutex>

#include "../sim/compiler.hpp"
#include "../sim/grid.hpp"
#include "nvrtc_code.h"
extern "C" {
#include "mock.h"
}

namespace {

using namespace tenon;
using Code = std::shared_ptr<sim::Module>;

constexpr int warp_size = 32;
constexpr int architectures[] = {80, 90};

/// A driver is not told the size of an image, so that comes before the shared object.
struct Header {
  char mark[4] = {'h', 'o', 's', 't'};
  std::uint32_t bytes = 0;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
struct _nvrtcProgram {
  std::string source;
  std::vector<std::pair<std::string, std::string>> headers{};
  std::string image{};
  std::string log{};
};

const char* nvrtcGetErrorString(nvrtcResult result) { return result == 0 ? "fine" : "failed"; }

nvrtcResult nvrtcVersion(int* major, int* minor) {
  mock_note("runs_kernels", 1);
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* numArchs) {
  *numArchs = std::size(architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* supportedArchs) {
  std::ranges::copy(architectures, supportedArchs);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* src, const char* /*name*/,
                               int numHeaders, const char* const* headers,
                               const char* const* includeNames) {
  if (mock_on_source != nullptr) mock_on_source(src);
  *prog = new _nvrtcProgram{src};
  for (int i = 0; i < numHeaders; ++i) (*prog)->headers.emplace_back(includeNames[i], headers[i]);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* prog) {
  delete *prog;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int /*numOptions*/,
                                const char* const* /*options*/) try {
  std::vector<gpu::SourceFile> headers;
  headers.reserve(prog->headers.size());
  for (const auto& [name, text] : prog->headers) headers.push_back({name, text});
  const auto code = sim::HostCompiler("").compile(prog->source, headers, {"", "", warp_size, 1, 1});
  const Header header{.bytes = static_cast<std::uint32_t>(code.size())};
  prog->image.assign(reinterpret_cast<const char*>(&header), sizeof header);
  prog->image.append(reinterpret_cast<const char*>(code.data()), code.size());
  return NVRTC_SUCCESS;
} catch (const Error& error) {
  prog->log = error.what();
  return NVRTC_ERROR_COMPILATION;
}

#define DEFINE_READERS(what, member)                                       \
  nvrtcResult nvrtcGet##what##Size(nvrtcProgram prog, std::size_t* size) { \
    *size = prog->member.size() + 1;                                       \
    return NVRTC_SUCCESS;                                                  \
  }                                                                        \
  nvrtcResult nvrtcGet##what(nvrtcProgram prog, char* bytes) {             \
    std::memcpy(bytes, prog->member.c_str(), prog->member.size() + 1);     \
    return NVRTC_SUCCESS;                                                  \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
DEFINE_READERS(CUBIN, image)
DEFINE_READERS(PTX, image)
DEFINE_READERS(ProgramLog, log)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

void* load_host_code(const void* image) {
  Header header;
  if (std::memcmp(image, header.mark, sizeof header.mark) != 0) return nullptr;
  std::memcpy(&header, image, sizeof header);
  return new Code(
      sim::load_module({static_cast<const std::byte*>(image) + sizeof header, header.bytes}));
}

void unload_host_code(void* code) { delete static_cast<Code*>(code); }

const char* run_host_code(void* code, long blocks, int threads, const void* parameter) {
  static std::mutex mutex;
  thread_local std::string fault;
  sim::Module& module = **static_cast<Code*>(code);
  // The entry point takes its parameter aligned to 16 bytes, and a driver copies it from anywhere.
  std::vector<std::byte> aligned(module.parameter_bytes);
  std::memcpy(aligned.data(), parameter, aligned.size());
  const std::scoped_lock lock(mutex);
  sim::Memory none;
  fault = sim::run_grid({module, aligned.data(), 0, blocks, threads, warp_size, false}, none);
  return fault.c_str();
}
