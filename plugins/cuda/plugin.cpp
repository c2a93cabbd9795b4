// The CUDA plugin: a Driver over NVIDIA's driver API.
#include <library_types.h>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>

#include "api.hpp"
#include "backend/lazy_library.hpp"
#include "backend/vendor.hpp"
#include "cudnn.hpp"
#include "nvrtc.hpp"
#include "toolkit.hpp"

namespace tenon::cuda {
namespace {

using gpu::NativeEvent;
using gpu::Queue;

struct Options {
  support::LibraryOption driver;
  ToolkitLibrary compiler;
  ToolkitLibrary blas;
  ToolkitLibrary solver;
  ToolkitLibrary fft;
  support::LibraryOption dnn;
  bool uses_cudnn;
  bool tf32;
  TenonRuntime* runtime;
};

CUevent event_of(NativeEvent event) { return static_cast<CUevent>(event); }
CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

/// Each library of the toolkit has a function for it.
std::string version_of(const support::Library& library, const char* function) {
  auto* const get = library.find_optional<int(libraryPropertyType, int*)>(function);
  std::string version;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number = 0;
    if (get != nullptr && get(part, &number) == 0)
      version += (version.empty() ? "" : ".") + std::to_string(number);
  }
  return version;
}

/// This part has the backend API. The whole libcudnn ends the process if it misses a part, and so
/// do its engines if they miss cuBLASLt, which is therefore opened first.
support::Library open_cudnn(const Options& options) {
  if (!options.uses_cudnn) throw Error(ErrorCode::unavailable, "the config turns it off");
  const std::string name = "libcudnn_graph.so.9";
  const support::Library cudnn = options.dnn.open(
      {name, "/usr/local/cuda/lib64/" + name},
      "install cuDNN 9, or give the path of this file in " + options.dnn.pointer());
  if (auto* const cuda_version = cudnn.find_optional<std::size_t()>("cudnnGetCudartVersion")) {
    const std::string needed = "libcublasLt.so." + std::to_string(cuda_version() / 1000);
    std::vector<std::string> names{needed, "/usr/local/cuda/lib64/" + needed};
    // The last two are where NVIDIA's wheels have it.
    for (const char* folder : {"", "../../cublas/lib/", "../../cu13/lib/"}) {
      names.push_back(cudnn.path_beside(folder + needed));
    }
    std::ignore = support::Library(names, "cuDNN needs it");
  }
  return cudnn;
}

class CudaDriver final : public Toolkit {
 public:
  explicit CudaDriver(const Options& options)
      : options_(options),
        api_{options.driver.open({"libcuda.so.1"}, "install the NVIDIA driver")},
        devices_(start()),
        blas_(
            in_toolkit<Blas>("cuBLAS", options_.blas, "cublasGetProperty",
                             [this](support::Library library, int device) {
                               const int generation =
                                   attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
                               return make_blas(api_, library, {device, generation, options_.tf32});
                             })),
        solver_(in_toolkit<Solver>("cuSOLVER", options_.solver, "cusolverGetProperty",
                                   std::bind_front(make_solver, std::cref(api_)))),
        fft_(in_toolkit<Fft>("cuFFT", options_.fft, "cufftGetProperty",
                             std::bind_front(make_fft, std::cref(api_)))),
        dnn_({.name = "cuDNN",
              .is_required = options.uses_cudnn && options.dnn.is_set(),
              .open =
                  [this] {
                    // The cuBLAS that the config names brings its cuBLASLt.
                    if (options_.uses_cudnn) std::ignore = blas_.describe();
                    return open_cudnn(options_);
                  },
              .version =
                  [](const support::Library& library) {
                    return version_of(library, "cudnnGetProperty");
                  },
              .make = [this](support::Library library,
                             int device) { return make_dnn(library, device, options_.tf32); }},
             static_cast<int>(devices_.size())) {}
  CudaDriver(const CudaDriver&) = delete;
  CudaDriver& operator=(const CudaDriver&) = delete;

  ~CudaDriver() override {
    for (int index = 0; index < static_cast<int>(devices_.size()); ++index) {
      Device& device = devices_[index];
      if (device.context == nullptr) continue;
      release(index, [&] {
        dnn_.release(index);
        fft_.release(index);
        solver_.release(index);
        blas_.release(index);
        for (CUmodule module : device.modules) api_.cuModuleUnload(module);
      });
      api_.cuDevicePrimaryCtxRelease(device.handle);
    }
  }

  [[nodiscard]] int device_count() const override { return static_cast<int>(devices_.size()); }

  [[nodiscard]] gpu::Properties properties(int device) const override {
    std::array<char, 256> name{};
    std::size_t bytes = 0;
    CUdevice handle = handle_of(device);
    api_.check(api_.cuDeviceGetName(name.data(), name.size() - 1, handle), device, querying);
    api_.check(api_.cuDeviceTotalMem(&bytes, handle), device, querying);
    const int capability = (attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10) +
                           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    return {.description = gpu::describe_device(name.data(), bytes),
            .architecture = "sm_" + std::to_string(capability),
            .warp_size = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
            .multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            .max_blocks = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)};
  }

  const gpu::Compiler& compiler() override {
    const std::scoped_lock lock(compiler_mutex_);
    if (!compiler_) compiler_ = make_compiler(options_.compiler.open(version_));
    return *compiler_;
  }

  void* allocate(int device, std::size_t bytes) override {
    CUdeviceptr memory = 0;
    call(device, "allocate memory", api_.cuMemAlloc, &memory, bytes);
    return reinterpret_cast<void*>(memory);
  }
  void deallocate(int device, void* memory) noexcept override {
    release(device, [&] { api_.cuMemFree(address_of(memory)); });
  }

  // Every 64-bit process has unified addressing, so each device sees this at the host's address.
  void* allocate_pinned(int device, std::size_t bytes) override {
    void* memory = nullptr;
    call(device, "pin host memory", api_.cuMemHostAlloc, &memory, bytes,
         CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    return memory;
  }
  void deallocate_pinned(int device, void* memory) noexcept override {
    release(device, [&] { api_.cuMemFreeHost(memory); });
  }

  void copy(Queue queue, gpu::Direction direction, void* target, const void* source,
            std::size_t bytes) override {
    if (direction == gpu::Direction::to_device) {
      call(queue.device, "copy from the host", api_.cuMemcpyHtoDAsync, address_of(target), source,
           bytes, stream_of(queue));
    } else {
      call(queue.device, "copy to the host", api_.cuMemcpyDtoHAsync, target, address_of(source),
           bytes, stream_of(queue));
    }
  }

  // This works without peer access, which is a setting of the shared context and so the host's.
  void copy_from_device(Queue queue, void* target, int source_device, const void* source,
                        std::size_t bytes) override {
    if (source_device == queue.device) {
      call(queue.device, "copy", api_.cuMemcpyDtoDAsync, address_of(target), address_of(source),
           bytes, stream_of(queue));
    } else {
      call(queue.device, "copy from another device", api_.cuMemcpyPeerAsync, address_of(target),
           context_of(queue.device), address_of(source), context_of(source_device), bytes,
           stream_of(queue));
    }
  }

  gpu::NativeStream new_stream(int device) override {
    CUstream stream = nullptr;
    call(device, "make a stream", api_.cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
  }
  void destroy_stream(Queue queue) noexcept override {
    release(queue.device, [&] { api_.cuStreamDestroy(stream_of(queue)); });
  }
  void synchronize(Queue queue) override {
    call(queue.device, "wait for a stream", api_.cuStreamSynchronize, stream_of(queue));
  }
  void wait(Queue queue, NativeEvent event) override {
    call(queue.device, "order two streams", api_.cuStreamWaitEvent, stream_of(queue),
         event_of(event), CU_EVENT_WAIT_DEFAULT);
  }

  NativeEvent record(Queue queue) override {
    const Scope scope = enter(queue.device);
    CUevent event = nullptr;
    api_.check(api_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), queue.device, "make an event");
    const CUresult result = api_.cuEventRecord(event, stream_of(queue));
    if (result != CUDA_SUCCESS) api_.cuEventDestroy(event);
    api_.check(result, queue.device, "record an event");
    return event;
  }
  bool is_done(int device, NativeEvent event) override {
    const Scope scope = enter(device);
    const CUresult result = api_.cuEventQuery(event_of(event));
    if (result == CUDA_ERROR_NOT_READY) return false;
    api_.check(result, device, "query an event");
    return true;
  }
  void synchronize_event(int device, NativeEvent event) override {
    call(device, "wait for an event", api_.cuEventSynchronize, event_of(event));
  }
  void destroy_event(int device, NativeEvent event) noexcept override {
    release(device, [&] { api_.cuEventDestroy(event_of(event)); });
  }

  gpu::NativeKernel load(int device, std::span<const std::byte> code) override {
    CUmodule module = nullptr;
    call(device, "load a kernel", api_.cuModuleLoadData, &module, code.data());
    {
      const std::scoped_lock lock(devices_[device].mutex);
      devices_[device].modules.push_back(module);
    }
    CUfunction kernel = nullptr;
    call(device, "load a kernel", api_.cuModuleGetFunction, &kernel, module, "tenon_entry");
    return kernel;
  }

  void launch(Queue queue, gpu::NativeKernel kernel, gpu::Grid grid,
              std::span<const std::byte> parameter) override {
    void* only = const_cast<std::byte*>(parameter.data());
    call(queue.device, "launch a kernel", api_.cuLaunchKernel, static_cast<CUfunction>(kernel),
         grid.blocks, 1, 1, grid.threads, 1, 1, 0, stream_of(queue), &only, nullptr);
  }

  std::vector<std::string> libraries() override {
    const std::string version =
        std::to_string(version_ / 1000) + "." + std::to_string(version_ % 1000 / 10);
    return {gpu::describe_library("The driver of CUDA", version, api_.library),
            compiler().description(),
            blas_.describe(),
            dnn_.describe(),
            solver_.describe(),
            fft_.describe()};
  }

  const char* blas_name(int device) override {
    return blas_.name_or_warn(options_.runtime, device,
                              "cuda: products take Tenon's own kernel, which is slower");
  }
  bool fuses_products() override { return true; }

  bool gemm(Queue queue, const gpu::Gemm& product) override {
    Blas* const library = blas(queue.device);
    if (library == nullptr) return false;
    const Scope scope = enter(queue.device);
    return library->gemm(stream_of(queue), product);
  }

  const char* dnn_name(int device) override {
    return dnn_.find(device) != nullptr ? "cuDNN" : nullptr;
  }

  bool correlate(Queue queue, const gpu::Correlation& job, const gpu::Scratch& scratch) override {
    Dnn* const library = dnn_.find(queue.device);
    const Scope scope = enter(queue.device);
    return library != nullptr && library->correlate(stream_of(queue), job, scratch);
  }

  bool attend(Queue queue, const gpu::PlainAttention& job, const gpu::Scratch& scratch) override {
    Dnn* const library = dnn_.find(queue.device);
    const Scope scope = enter(queue.device);
    return library != nullptr && library->attend(stream_of(queue), job, scratch);
  }

  Scope enter(int device) override { return {api_, context_of(device), device}; }

  Blas* blas(int device) override { return blas_.find(device); }
  Solver* solver(int device) override { return solver_.find(device); }
  Fft* fft(int device) override { return fft_.find(device); }

 private:
  static constexpr const char* querying = "query the device";

  struct Device {
    /// The primary context, which the CUDA runtime uses too. It is retained at the first use.
    std::atomic<CUcontext> context = nullptr;
    /// Guards the rest.
    std::mutex mutex;
    CUdevice handle = 0;
    std::vector<CUmodule> modules;
  };

  /// Starts the driver, and counts its devices.
  int start() {
    int count = 0;
    CUresult result = api_.cuInit(0);
    if (result == CUDA_SUCCESS) result = api_.cuDriverGetVersion(&version_);
    if (result == CUDA_SUCCESS) result = api_.cuDeviceGetCount(&count);
    if (result == CUDA_SUCCESS && count == 0) result = CUDA_ERROR_NO_DEVICE;
    if (result != CUDA_SUCCESS) {
      throw Error(ErrorCode::unavailable, "the NVIDIA driver says: " + api_.describe(result));
    }
    if (version_ < 12000) {
      throw Error(ErrorCode::unavailable, "the NVIDIA driver is older than CUDA 12; update it");
    }
    return count;
  }

  [[nodiscard]] CUdevice handle_of(int device) const {
    CUdevice handle = 0;
    api_.check(api_.cuDeviceGet(&handle, device), device, querying);
    return handle;
  }

  [[nodiscard]] int attribute(int device, CUdevice_attribute which) const {
    int value = 0;
    api_.check(api_.cuDeviceGetAttribute(&value, which, handle_of(device)), device, querying);
    return value;
  }

  CUcontext context_of(int index) {
    Device& device = devices_[index];
    if (CUcontext context = device.context) return context;
    const std::scoped_lock lock(device.mutex);
    if (device.context == nullptr) {
      device.handle = handle_of(index);
      CUcontext context = nullptr;
      api_.check(api_.cuDevicePrimaryCtxRetain(&context, device.handle), index, "open the device");
      device.context = context;
    }
    return device.context;
  }

  template <class Part, class Make>
  gpu::LazyLibrary<Part> in_toolkit(const char* name, const ToolkitLibrary& file,
                                    const char* get_property, const Make& make) {
    return {{.name = name,
             .is_required = file.option.is_set(),
             .open = [this, &file] { return file.open(version_); },
             .version =
                 [=](const support::Library& library) { return version_of(library, get_property); },
             .make = make},
            static_cast<int>(devices_.size())};
  }

  template <class Function, class... Arguments>
  void call(int device, const char* action, Function* function, Arguments... arguments) {
    const Scope scope = enter(device);
    api_.check(function(arguments...), device, action);
  }

  /// Giving something back fails only if the context is lost or the process is exiting, and either
  /// frees it too.
  template <class Body>
  void release(int device, const Body& body) noexcept {
    tenon_error_free(guard([&] {
      const Scope scope = enter(device);
      body();
    }));
  }

  Options options_;
  Api api_;
  int version_ = 0;
  std::vector<Device> devices_;
  std::mutex compiler_mutex_;
  std::unique_ptr<gpu::Compiler> compiler_;
  gpu::LazyLibrary<Blas> blas_;
  gpu::LazyLibrary<Solver> solver_;
  gpu::LazyLibrary<Fft> fft_;
  gpu::LazyLibrary<Dnn> dnn_;
};

std::unique_ptr<gpu::Driver> open_driver(Registry& registry) {
  // GCC 12 destroys a nested aggregate twice if a later initialiser throws, so these are calls.
  const auto library = [&](const char* key, const char* stem, auto... lag) {
    return ToolkitLibrary{{registry, "cuda", key}, stem, lag...};
  };
  return std::make_unique<CudaDriver>(
      Options{.driver = {registry, "cuda", "driver_library"},
              .compiler = library("compiler_library", "libnvrtc"),
              .blas = library("blas_library", "libcublas"),
              .solver = library("solver_library", "libcusolver", 1),
              .fft = library("fft_library", "libcufft", 1),
              .dnn = support::LibraryOption(registry, "cuda", "dnn_library"),
              .uses_cudnn = registry.option<bool>("cudnn").value_or(true),
              .tf32 = registry.option<bool>("tf32").value_or(false),
              .runtime = tenon_registry_runtime(registry.raw())});
}

}  // namespace
}  // namespace tenon::cuda

TENON_DEVICE_PLUGIN("cuda", TENON_VERSION, registry) {
  const tenon::gpu::Registration registration{
      registry, "cuda", tenon::gpu::register_backend(registry, "cuda", tenon::cuda::open_driver)};
  tenon::cuda::register_fourier(registration);
  tenon::cuda::register_linalg(registration);
}
