// Runs the host's compiler on a kernel. Tests need thousands, so each option is chosen for speed.
#include "compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace tenon::gpu {
std::span<const SourceFile> prelude_sources();
}

namespace tenon::sim {
namespace {

namespace fs = std::filesystem;
using gpu::SourceFile;

constexpr std::array options{
    "-std=c++17", "-O0", "-pipe", "-w", "-nostdinc", "-I.", "-include", "prelude.cuh",
    "-ffp-contract=off", "-fno-math-errno", "-fno-exceptions", "-fno-rtti",
    "-fno-asynchronous-unwind-tables", "-fno-threadsafe-statics", "-fno-stack-protector",
    // What a GPU faults at, or gets wrong, and this processor would let pass.
    "-fsanitize=alignment,bounds,shift-exponent,signed-integer-overflow",
    // The C library and libm are the process's.
    "-fPIC", "-fvisibility=hidden", "-shared", "-nostdlib", "-s", "-Wl,-z,norelro",
    "-Wl,-z,noseparate-code", "kernel.cpp", "-lgcc", "-o", "kernel.so"};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "tenon-sim-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw Error(ErrorCode::io, "cannot make " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  void write(std::string_view name, std::string_view text) const {
    const fs::path file = path_ / name;
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << text << std::flush)) {
      throw Error(ErrorCode::io, "cannot write " + file.string());
    }
  }

  [[nodiscard]] std::string read(std::string_view name) const {
    std::ostringstream text;
    text << std::ifstream(path_ / name, std::ios::binary).rdbuf();
    return text.str();
  }

 private:
  fs::path path_;
};

/// Runs a program in `folder`, with its messages in the file "log" there.
bool succeeds(std::vector<const char*> arguments, const fs::path& folder) {
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr,
                                const_cast<char* const*>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(ErrorCode::unavailable, std::string("cannot run ") + arguments[0]);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

/// Ballots and shuffles learn the size at run time, so only these names bring it into the code.
bool names_warp_size(std::string_view text) {
  return std::ranges::any_of(
      std::array{"warp_size", "WARP_SIZE", "lane_index"},
      [&](const char* name) { return text.find(name) != std::string_view::npos; });
}

}  // namespace

HostCompiler::HostCompiler(const std::string& blanked_line) {
  if (blanked_line.empty()) return;
  const std::size_t colon = blanked_line.rfind(':');
  blanked_header_ = blanked_line.substr(0, colon);
  blanked_line_ = std::stoul(blanked_line.substr(colon + 1));
}

std::string HostCompiler::text_of(const SourceFile& header) const {
  std::string text(header.text);
  if (header.name != blanked_header_) return text;
  std::size_t start = 0;
  for (std::size_t line = 1; line < blanked_line_; ++line) start = text.find('\n', start) + 1;
  return text.erase(start, text.find('\n', start) - start);
}

std::string HostCompiler::identity() const {
  std::string text = HOST_COMPILER " " HOST_COMPILER_VERSION;
  for (const char* option : options) text.append(" ").append(option);
  for (const SourceFile& file : gpu::prelude_sources()) text += file.text;
  return text;
}

std::string HostCompiler::variant(const std::string& source, std::span<const SourceFile> headers,
                                  const gpu::Properties& target) const {
  const bool depends =
      names_warp_size(source) || std::ranges::any_of(headers, [](const auto& file) {
        return file.name != "dialect/threads.cuh" && names_warp_size(file.text);
      });
  std::string variant = depends ? target.architecture : "any";
  for (const SourceFile& header : headers) {
    if (header.name == blanked_header_) variant += text_of(header);
  }
  return variant;
}

std::vector<std::byte> HostCompiler::compile(const std::string& source,
                                             std::span<const SourceFile> headers,
                                             const gpu::Properties& target) const {
  const TemporaryFolder folder;
  for (const SourceFile& header : headers) folder.write(header.name, text_of(header));
  for (const auto& [name, text] : gpu::prelude_sources()) folder.write(name, text);
  folder.write("kernel.cpp", source + "TENON_SIM_MODULE\n");
  const std::string warp_size = "-DTENON_WARP_SIZE=" + std::to_string(target.warp_size);
  std::vector<const char*> command{HOST_COMPILER, warp_size.c_str()};
  command.insert(command.end(), options.begin(), options.end());
  if (!succeeds(command, folder.path())) {
    throw Error(ErrorCode::plugin, "the kernel does not compile:\n" + folder.read("log"));
  }
  const std::string code = folder.read("kernel.so");
  const auto bytes = std::as_bytes(std::span(code));
  return {bytes.begin(), bytes.end()};
}

std::shared_ptr<Module> load_module(std::span<const std::byte> code) {
  // The dynamic linker would take a name that it has seen for the object that it has.
  static std::atomic<std::uint64_t> loaded = 0;
  const std::string name = std::to_string(loaded++) + ".so";
  const TemporaryFolder folder;
  folder.write(name, {reinterpret_cast<const char*>(code.data()), code.size()});
  void* handle = dlopen((folder.path() / name).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw Error(ErrorCode::device, std::string("the kernel does not load: ") + dlerror());
  }
  const std::shared_ptr<void> library(handle, dlclose);
  auto* module = static_cast<Module*>(dlsym(handle, "tenon_module"));
  if (module == nullptr) throw Error(ErrorCode::device, "the code holds no kernel");
  // The bounds include the linker's padding.
  if (module->shared_end - module->shared_begin > (48 << 10) + 64) {
    throw Error(ErrorCode::plugin, "the kernel uses more than 48 KiB of shared memory");
  }
  return {library, module};
}

}  // namespace tenon::sim
