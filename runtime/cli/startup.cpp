// From the text of a command line to a runtime and a device.
#include "startup.hpp"

#include <algorithm>
#include <filesystem>

#include "profiling.hpp"

namespace tenon::cli {
namespace {

/// The device that a name such as "gpu" stands for. Asking for a tensor there, of any dtype that is
/// not disabled, also makes the runtime say why it cannot be used.
Device usable_device(const Runtime& runtime, const Device& name) {
  for (const DType dtype : all_dtypes) {
    try {
      return runtime.empty({0}, dtype, name).device();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::dtype) throw;
    }
  }
  return name;
}

}  // namespace

bool is_one_of(const std::string& path, const std::vector<std::string>& others) {
  return std::ranges::any_of(others, [&](const std::string& other) {
    std::error_code missing;
    return std::filesystem::equivalent(path, other, missing);
  });
}

Started start(const CommonOptions& options, RuntimeOptions runtime_options) {
  std::optional<Device> device;
  if (options.device) {
    device = parse_argument([](const std::string& name) { return Device(name); }, *options.device);
  }
  runtime_options.plugins = options.plugins;
  const Runtime runtime = options.config ? Runtime::from_file(*options.config, runtime_options)
                                         : Runtime(runtime_options);
  if (device) device = usable_device(runtime, *device);
  if (options.profiling != nullptr) options.profiling->start(runtime);
  return {runtime, device};
}

}  // namespace tenon::cli
