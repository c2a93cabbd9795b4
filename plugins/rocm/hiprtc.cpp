// The Compiler for AMD's GPUs.
#include "hiprtc.hpp"

#include <hip/hiprtc.h>

#include <array>
#include <mutex>

#include "backend/lazy_library.hpp"
#include "backend/rtc.hpp"

namespace tenon::rocm {
namespace {

constexpr std::array fixed_options{"-std=c++17", "-O3", "-ffp-contract=off",
                                   "-fno-gpu-flush-denormals-to-zero", "-nostdinc"};

struct HiprtcApi {
  support::Library library;

  // NOLINTBEGIN(readability-identifier-naming)
  TENON_IMPORT(hiprtcCompileProgram);
  TENON_IMPORT(hiprtcCreateProgram);
  TENON_IMPORT(hiprtcDestroyProgram);
  TENON_IMPORT(hiprtcGetCode);
  TENON_IMPORT(hiprtcGetCodeSize);
  TENON_IMPORT(hiprtcGetErrorString);
  TENON_IMPORT(hiprtcGetProgramLog);
  TENON_IMPORT(hiprtcGetProgramLogSize);
  // NOLINTEND(readability-identifier-naming)
};

/// hiprtc 5 aborts on a processor that it does not know, so this asks the library that it compiles
/// with. An architecture may end in features, as "gfx90a:xnack-" does.
void check_architecture(const support::Library& hiprtc, const std::string& architecture) {
  const support::Library comgr = hiprtc.companion("libamd_comgr.so.2");
  auto* const count_names = comgr.find<int(std::size_t*)>("amd_comgr_get_isa_count");
  auto* const get_name = comgr.find<int(std::size_t, const char**)>("amd_comgr_get_isa_name");
  const std::string processor = architecture.substr(0, architecture.find(':'));
  const std::string wanted = "amdgcn-amd-amdhsa--" + processor;
  std::size_t count = 0;
  count_names(&count);
  for (std::size_t i = 0; i < count; ++i) {
    if (const char* name = nullptr; get_name(i, &name) == 0 && name == wanted) return;
  }
  throw Error(ErrorCode::unsupported, "this hiprtc cannot compile for " + processor +
                                          "; install a ROCm that supports the GPU");
}

class Hiprtc final : public gpu::Compiler {
 public:
  // hiprtcVersion gives that of the interface, which is the same in every release.
  Hiprtc(support::Library library, int hip_major)
      : api_{library}, hip_major_(hip_major), identity_("hiprtc, " + library.fingerprint()) {
    for (const char* option : fixed_options) identity_.append(" ").append(option);
  }

  [[nodiscard]] std::string description() const override {
    return gpu::describe_library("hiprtc", "", api_.library);
  }
  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] std::vector<std::byte> compile(const std::string& source,
                                               std::span<const gpu::SourceFile> headers,
                                               const gpu::Properties& target) const override {
    gpu::CStrings options(fixed_options);
    options.add("--offload-arch=" + target.architecture);
    options.add("-DTENON_WARP_SIZE=" + std::to_string(target.warp_size));

    // It keeps its options in LLVM's globals, and promises nothing about threads.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (hip_major_ == 5) check_architecture(api_.library, target.architecture);
    const gpu::RtcFunctions<hiprtcProgram, hiprtcResult> functions{
        .create = api_.hiprtcCreateProgram,
        .destroy = api_.hiprtcDestroyProgram,
        .compile = api_.hiprtcCompileProgram,
        .log = {api_.hiprtcGetProgramLogSize, api_.hiprtcGetProgramLog},
        .code = {api_.hiprtcGetCodeSize, api_.hiprtcGetCode}};
    return functions.run("kernel.hip", source, headers, options,
                         std::bind_front(&Hiprtc::check, this));
  }

 private:
  void check(hiprtcResult result, const char* log = "") const {
    if (result == HIPRTC_SUCCESS) return;
    throw Error(result == HIPRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::plugin,
                gpu::compiler_failure("hiprtc", api_.hiprtcGetErrorString(result), log));
  }

  HiprtcApi api_;
  int hip_major_;
  std::string identity_;
};

}  // namespace

std::unique_ptr<gpu::Compiler> make_compiler(const support::LibraryOption& option,
                                             const support::Library& hip, int hip_major) {
  const std::string name = "libhiprtc.so." + std::to_string(hip_major);
  std::vector<std::string> names{hip.path_beside(name), name};
  // In early releases of ROCm 5, it is a part of the HIP runtime.
  if (hip_major == 5) names.emplace_back("libamdhip64.so.5");
  return std::make_unique<Hiprtc>(
      option.open(names, "install ROCm's hiprtc, or give its path in " + option.pointer()),
      hip_major);
}

}  // namespace tenon::rocm
