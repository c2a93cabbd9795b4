// The ROCm plugin: a Driver over AMD's HIP runtime.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <system_error>

#include "backend/lazy_library.hpp"
#include "backend/vendor.hpp"
#include "device_properties.hpp"
#include "hiprtc.hpp"
#include "rocblas.hpp"

namespace tenon::rocm {
namespace {

using gpu::NativeEvent;
using gpu::Queue;

struct Options {
  support::LibraryOption driver;
  support::LibraryOption compiler;
  support::LibraryOption blas;
  TenonRuntime* runtime;
};

support::Library open_hip(const support::LibraryOption& option) {
  // This is the kernel's driver. Asking for it spares a machine without one the loading of HIP.
  if (!option.is_set() && access("/dev/kfd", R_OK | W_OK) != 0) {
    const int cause = errno;
    throw Error(ErrorCode::unavailable,
                cause == ENOENT
                    ? "/dev/kfd was not found; install the amdgpu driver"
                    : "cannot open /dev/kfd: " + std::generic_category().message(cause) +
                          "; join the group that owns it");
  }
  // HIP starts once, and a child would inherit it without its threads.
  static const pid_t owner = getpid();
  if (getpid() != owner)
    throw Error(ErrorCode::unavailable, "a forked child cannot use its parent's HIP");
  // One that the host has loaded comes first, as two in one process would not share their devices.
  std::vector<std::string> names;
  for (int major = newest_hip; major >= oldest_hip; --major) {
    const std::string name = "libamdhip64.so." + std::to_string(major);
    names.insert(support::is_loaded(name) ? names.begin() : names.end(),
                 {name, "/opt/rocm/lib/" + name});
  }
  return option.open(names, "install the HIP runtime of ROCm 5, 6 or 7");
}

hipStream_t stream_of(Queue queue) {
  if (queue.stream == hipStreamPerThread) gpu::refuse_per_thread_stream();
  return static_cast<hipStream_t>(queue.stream);
}
hipEvent_t event_of(NativeEvent event) { return static_cast<hipEvent_t>(event); }

class HipDriver final : public gpu::Driver {
 public:
  explicit HipDriver(const Options& options)
      : options_(options),
        api_{open_hip(options.driver)},
        device_count_(start()),
        blas_({.name = "rocBLAS",
               .is_required = options.blas.is_set(),
               .open = [this] { return open_rocblas(options_.blas, api_.library, hip_major()); },
               .version = rocblas_version,
               .make = [this](support::Library library,
                              int device) { return make_blas(*this, library, device); }},
              device_count_) {
    support::is_exiting();
  }
  HipDriver(const HipDriver&) = delete;
  HipDriver& operator=(const HipDriver&) = delete;

  ~HipDriver() override {
    for (int device = 0; device < device_count_ && has_multiplied_; ++device) {
      tenon_error_free(guard([&] {
        const Scope scope(*this, device);
        blas_.release(device);
      }));
    }
    for (const Module& module : modules_)
      release(module.device, api_.hipModuleUnload, module.handle);
  }

  [[nodiscard]] int device_count() const override { return device_count_; }

  [[nodiscard]] gpu::Properties properties(int device) const override {
    return read_properties(api_.library, hip_major(), device,
                           [&](hipError_t result) { check(result, device, "query the device"); });
  }

  const gpu::Compiler& compiler() override {
    const std::scoped_lock lock(mutex_);
    if (!compiler_) compiler_ = make_compiler(options_.compiler, api_.library, hip_major());
    return *compiler_;
  }

  void* allocate(int device, std::size_t bytes) override {
    void* memory = nullptr;
    call(device, "allocate memory", api_.hipMalloc, &memory, bytes);
    return memory;
  }
  void deallocate(int device, void* memory) noexcept override {
    release(device, api_.hipFree, memory);
  }

  // Unless it is coherent, the host may not see what a kernel has written there.
  void* allocate_pinned(int device, std::size_t bytes) override {
    void* memory = nullptr;
    call(device, "pin host memory", api_.hipHostMalloc, &memory, bytes,
         hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent);
    return memory;
  }
  void deallocate_pinned(int device, void* memory) noexcept override {
    release(device, api_.hipHostFree, memory);
  }

  void copy(Queue queue, gpu::Direction direction, void* target, const void* source,
            std::size_t bytes) override {
    const bool is_upload = direction == gpu::Direction::to_device;
    call(queue.device, is_upload ? "copy from the host" : "copy to the host", api_.hipMemcpyAsync,
         target, source, bytes, is_upload ? hipMemcpyHostToDevice : hipMemcpyDeviceToHost,
         stream_of(queue));
  }

  void copy_from_device(Queue queue, void* target, int source_device, const void* source,
                        std::size_t bytes) override {
    if (source_device == queue.device) {
      call(queue.device, "copy", api_.hipMemcpyAsync, target, source, bytes,
           hipMemcpyDeviceToDevice, stream_of(queue));
    } else {
      call(queue.device, "copy from another device", api_.hipMemcpyPeerAsync, target, queue.device,
           source, source_device, bytes, stream_of(queue));
    }
  }

  gpu::NativeStream new_stream(int device) override {
    hipStream_t stream = nullptr;
    call(device, "make a stream", api_.hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
    return stream;
  }
  void destroy_stream(Queue queue) noexcept override {
    release(queue.device, api_.hipStreamDestroy, stream_of(queue));
  }
  void synchronize(Queue queue) override {
    call(queue.device, "wait for a stream", api_.hipStreamSynchronize, stream_of(queue));
  }
  void wait(Queue queue, NativeEvent event) override {
    call(queue.device, "order two streams", api_.hipStreamWaitEvent, stream_of(queue),
         event_of(event), 0);
  }

  NativeEvent record(Queue queue) override {
    const Scope scope(*this, queue.device);
    hipEvent_t event = nullptr;
    check(api_.hipEventCreateWithFlags(&event, hipEventDisableTiming), queue.device,
          "make an event");
    const hipError_t result = api_.hipEventRecord(event, stream_of(queue));
    if (result != hipSuccess) succeeded(api_.hipEventDestroy(event));
    check(result, queue.device, "record an event");
    return event;
  }
  bool is_done(int device, NativeEvent event) override {
    const Scope scope(*this, device);
    const hipError_t result = api_.hipEventQuery(event_of(event));
    if (result != hipErrorNotReady) check(result, device, "query an event");
    return succeeded(result);
  }
  void synchronize_event(int device, NativeEvent event) override {
    call(device, "wait for an event", api_.hipEventSynchronize, event_of(event));
  }
  void destroy_event(int device, NativeEvent event) noexcept override {
    release(device, api_.hipEventDestroy, event_of(event));
  }

  gpu::NativeKernel load(int device, std::span<const std::byte> code) override {
    Module module{device, nullptr, {code.begin(), code.end()}};
    call(device, "load a kernel", api_.hipModuleLoadData, &module.handle, module.code.data());
    hipModule_t handle = module.handle;
    {
      const std::scoped_lock lock(mutex_);
      modules_.push_back(std::move(module));
    }
    hipFunction_t kernel = nullptr;
    call(device, "load a kernel", api_.hipModuleGetFunction, &kernel, handle, "tenon_entry");
    return kernel;
  }

  // HIP documents only this way to pass parameters.
  void launch(Queue queue, gpu::NativeKernel kernel, gpu::Grid grid,
              std::span<const std::byte> parameter) override {
    std::size_t bytes = parameter.size();
    std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER,
                               const_cast<std::byte*>(parameter.data()),
                               HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
    call(queue.device, "launch a kernel", api_.hipModuleLaunchKernel,
         static_cast<hipFunction_t>(kernel), grid.blocks, 1, 1, grid.threads, 1, 1, 0,
         stream_of(queue), nullptr, extra.data());
  }

  std::vector<std::string> libraries() override {
    const std::string version =
        std::to_string(hip_major()) + "." + std::to_string(version_ / 100'000 % 100);
    return {gpu::describe_library("HIP", version, api_.library), compiler().description(),
            blas_.describe()};
  }

  const char* blas_name(int device) override {
    return blas_.name_or_warn(options_.runtime, device,
                              "rocm: products take Tenon's own kernel, which is slower");
  }

  bool gemm(Queue queue, const gpu::Gemm& product) override {
    Blas* const library = blas_.find(queue.device);
    if (library == nullptr) return false;
    has_multiplied_ = true;
    const Scope scope(*this, queue.device);
    return library->gemm({queue.device, stream_of(queue)}, product);
  }

 private:
  struct Module {
    int device;
    hipModule_t handle;
    /// HIP does not promise to copy it.
    std::vector<std::byte> code;
  };

  /// Makes a device current, and then gives the thread back the one that it had.
  class Scope {
   public:
    Scope(const HipDriver& driver, int device) : driver_(driver), device_(device) {
      if (support::is_exiting())
        fail(ErrorCode::device, device, using_it, "the process is exiting");
      driver.check(driver.api_.hipGetDevice(&previous_), device, using_it);
      if (previous_ != device) driver.check(driver.api_.hipSetDevice(device), device, using_it);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (previous_ != device_) driver_.succeeded(driver_.api_.hipSetDevice(previous_));
    }

   private:
    static constexpr const char* using_it = "use the device";

    const HipDriver& driver_;
    int device_;
    int previous_ = 0;
  };

  [[nodiscard]] int hip_major() const { return version_ / 10'000'000; }

  /// Learns the version, and counts the devices.
  int start() {
    int count = 0;
    hipError_t result = api_.hipGetDeviceCount(&count);
    if (result == hipSuccess && count == 0) result = hipErrorNoDevice;
    if (result == hipSuccess) result = api_.hipRuntimeGetVersion(&version_);
    if (!succeeded(result)) {
      throw Error(ErrorCode::unavailable,
                  std::string("HIP finds no GPU that it can use: ") + api_.hipGetErrorName(result));
    }
    if (hip_major() < oldest_hip || hip_major() > newest_hip) {
      throw Error(ErrorCode::unavailable, api_.library.path().native() + " is HIP " +
                                              std::to_string(hip_major()) +
                                              ", and this plugin needs 5, 6 or 7");
    }
    return count;
  }

  [[noreturn]] static void fail(ErrorCode code, int device, const char* action, const char* cause) {
    throw Error(code, "rocm:" + std::to_string(device) + ": cannot " + action + ": " + cause);
  }

  /// HIP also keeps a failure as the thread's last error, which the host would take for its own.
  bool succeeded(hipError_t result) const noexcept {  // NOLINT(modernize-use-nodiscard)
    if (result != hipSuccess) static_cast<void>(api_.hipGetLastError());
    return result == hipSuccess;
  }

  void check(hipError_t result, int device, const char* action) const {
    if (succeeded(result)) return;
    fail(result == hipErrorOutOfMemory ? ErrorCode::out_of_memory : ErrorCode::device, device,
         action, api_.hipGetErrorName(result));
  }

  template <class Function, class... Arguments>
  void call(int device, const char* action, Function* function, Arguments... arguments) const {
    const Scope scope(*this, device);
    check(function(arguments...), device, action);
  }

  /// Giving something back fails only if the device is lost or the process is exiting.
  template <class Function, class Handle>
  void release(int device, Function* function, Handle handle) const noexcept {
    tenon_error_free(guard([&] { call(device, "release a resource", function, handle); }));
  }

  Options options_;
  Api api_;
  int version_ = 0;
  int device_count_;
  gpu::LazyLibrary<Blas> blas_;
  std::atomic<bool> has_multiplied_ = false;
  /// Guards the rest.
  std::mutex mutex_;
  std::unique_ptr<gpu::Compiler> compiler_;
  std::vector<Module> modules_;
};

std::unique_ptr<gpu::Driver> open_driver(Registry& registry) {
  const auto library = [&](const char* key) {
    return support::LibraryOption(registry, "rocm", key);
  };
  return std::make_unique<HipDriver>(Options{.driver = library("driver_library"),
                                             .compiler = library("compiler_library"),
                                             .blas = library("blas_library"),
                                             .runtime = tenon_registry_runtime(registry.raw())});
}

}  // namespace
}  // namespace tenon::rocm

TENON_DEVICE_PLUGIN("rocm", TENON_VERSION, registry) {
  tenon::gpu::register_backend(registry, "rocm", tenon::rocm::open_driver);
}
