// The Compiler for NVIDIA's GPUs.
#include "nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include "backend/lazy_library.hpp"
#include "backend/process_settings.hpp"
#include "backend/rtc.hpp"

namespace tenon::cuda {
namespace {

constexpr std::array fixed_options{"--std=c++17",
                                   "--fmad=false",
                                   "--ftz=false",
                                   "--prec-div=true",
                                   "--prec-sqrt=true",
                                   "--no-source-include",
                                   "--device-as-default-execution-space"};

struct NvrtcApi {
  support::Library library;

  // NOLINTBEGIN(readability-identifier-naming)
  TENON_IMPORT(nvrtcCompileProgram);
  TENON_IMPORT(nvrtcCreateProgram);
  TENON_IMPORT(nvrtcDestroyProgram);
  TENON_IMPORT(nvrtcGetCUBIN);
  TENON_IMPORT(nvrtcGetCUBINSize);
  TENON_IMPORT(nvrtcGetErrorString);
  TENON_IMPORT(nvrtcGetNumSupportedArchs);
  TENON_IMPORT(nvrtcGetPTX);
  TENON_IMPORT(nvrtcGetPTXSize);
  TENON_IMPORT(nvrtcGetProgramLog);
  TENON_IMPORT(nvrtcGetProgramLogSize);
  TENON_IMPORT(nvrtcGetSupportedArchs);
  TENON_IMPORT(nvrtcVersion);
  // NOLINTEND(readability-identifier-naming)
};

class Nvrtc final : public gpu::Compiler {
 public:
  explicit Nvrtc(support::Library library) : api_{library} {
    int major = 0;
    int minor = 0;
    check(api_.nvrtcVersion(&major, &minor));
    version_ = std::to_string(major) + "." + std::to_string(minor);
    has_own_cache_ = std::pair(major, minor) >= std::pair(12, 9);
    int count = 0;
    check(api_.nvrtcGetNumSupportedArchs(&count));
    architectures_.resize(count);
    check(api_.nvrtcGetSupportedArchs(architectures_.data()));

    // NVRTC opens this by its name, and does not look in its own folder. Once loaded, it is found.
    std::ignore = library.companion("libnvrtc-builtins.so." + version_);

    identity_ = "NVRTC " + version_ + ", " + library.fingerprint();
    for (const char* option : fixed_options) identity_.append(" ").append(option);
  }

  [[nodiscard]] std::string description() const override {
    return gpu::describe_library("NVRTC", version_, api_.library);
  }
  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] std::vector<std::byte> compile(const std::string& source,
                                               std::span<const gpu::SourceFile> headers,
                                               const gpu::Properties& target) const override {
    const int wanted = std::stoi(target.architecture.substr(std::strlen("sm_")));
    const int known = nearest_architecture(wanted);
    const bool is_native = known == wanted;
    gpu::CStrings options(fixed_options);
    options.add((is_native ? "--gpu-architecture=sm_" : "--gpu-architecture=compute_") +
                std::to_string(known));
    // By default it lifts the whole process's limit. That does not change the code.
    options.add("--modify-stack-limit=false");
    // Tenon's cache has the code already, and is the only one that the config can move or turn off.
    if (has_own_cache_) options.add("--no-cache");
    options.add("-DTENON_WARP_SIZE=" + std::to_string(target.warp_size));

    gpu::RtcFunctions<nvrtcProgram, nvrtcResult> functions{
        .create = api_.nvrtcCreateProgram,
        .destroy = api_.nvrtcDestroyProgram,
        .compile = api_.nvrtcCompileProgram,
        .log = {api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog},
        .code = {api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN}};
    // The size of PTX counts the zero at its end, which the driver needs.
    if (!is_native) functions.code = {api_.nvrtcGetPTXSize, api_.nvrtcGetPTX};
    const gpu::KeepProcessSettings keep;
    return functions.run("kernel.cu", source, headers, options,
                         std::bind_front(&Nvrtc::check, this));
  }

 private:
  /// The driver can translate the PTX of any earlier architecture.
  [[nodiscard]] int nearest_architecture(int wanted) const {
    const auto after = std::ranges::upper_bound(architectures_, wanted);
    if (after != architectures_.begin()) return *std::prev(after);
    throw Error(ErrorCode::unsupported,
                "NVRTC " + version_ + " cannot compile for sm_" + std::to_string(wanted) +
                    "; give the path of an older NVRTC in /plugins/cuda/compiler_library");
  }

  void check(nvrtcResult result, const char* log = "") const {
    if (result == NVRTC_SUCCESS) return;
    throw Error(result == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::plugin,
                gpu::compiler_failure("NVRTC", api_.nvrtcGetErrorString(result), log));
  }

  NvrtcApi api_;
  std::string version_;
  std::string identity_;
  bool has_own_cache_ = false;
  /// Ascending, as in 90 for sm_90.
  std::vector<int> architectures_;
};

}  // namespace

std::unique_ptr<gpu::Compiler> make_compiler(support::Library nvrtc) {
  return std::make_unique<Nvrtc>(nvrtc);
}

}  // namespace tenon::cuda
