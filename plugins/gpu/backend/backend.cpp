// Fills in the backend's C table, and registers all that the backend supplies.
#include <tenon/detail/handle.hpp>

#include "backend/gpu.hpp"
#include "backend/kernel_cache.hpp"
#include "support/home.hpp"

namespace tenon::gpu {
namespace {

Gpu& self(void* state) { return *static_cast<Gpu*>(state); }
Driver& driver_of(void* state) { return self(state).driver(); }

/// A plugin does not know the config's file, to which other paths in it are relative.
std::string cache_folder(const Registry& registry, const std::string& plugin) {
  const auto given = registry.option<std::string>("kernel_cache");
  if (!given) return default_cache_folder();
  const std::string pointer = "/plugins/" + plugin + "/kernel_cache";
  std::string folder = support::expand_home(*given, pointer);
  if (!folder.empty() && !folder.starts_with('/')) {
    throw Error(
        ErrorCode::config,
        pointer + R"(: expected an absolute path, or "" for no cache, but found ")" + folder + '"');
  }
  return folder;
}

void add_memory(TenonBackend& backend) {
  backend.allocate = [](void* state, std::int32_t device, std::size_t bytes, void** result) {
    return guard([&] { *result = driver_of(state).allocate(device, bytes); });
  };
  backend.deallocate = [](void* state, std::int32_t device, void* memory, std::size_t) {
    driver_of(state).deallocate(device, memory);
  };
}

void add_streams(TenonBackend& backend) {
  backend.stream_new = [](void* state, std::int32_t device, void** result) {
    return guard([&] { *result = driver_of(state).new_stream(device); });
  };
  backend.stream_destroy = [](void* state, std::int32_t device, void* stream) {
    driver_of(state).destroy_stream({device, stream});
  };
  backend.stream_synchronize = [](void* state, std::int32_t device, void* stream) {
    return guard([&] { driver_of(state).synchronize({device, stream}); });
  };
  backend.stream_wait = [](void* state, std::int32_t device, void* stream, void* event) {
    return guard([&] { driver_of(state).wait({device, stream}, event); });
  };
  backend.event_record = [](void* state, std::int32_t device, void* stream, void** result) {
    return guard([&] { *result = driver_of(state).record({device, stream}); });
  };
  backend.event_done = [](void* state, std::int32_t device, void* event, std::int32_t* result) {
    return guard([&] { *result = driver_of(state).is_done(device, event) ? 1 : 0; });
  };
  backend.event_synchronize = [](void* state, std::int32_t device, void* event) {
    return guard([&] { driver_of(state).synchronize_event(device, event); });
  };
  backend.event_destroy = [](void* state, std::int32_t device, void* event) {
    driver_of(state).destroy_event(device, event);
  };
}

void add_launches(TenonBackend& backend) {
  backend.run_program = [](void* state, const TenonProgram* program) {
    return guard([&] { run_program(self(state), *program); });
  };
  backend.launch = [](void* state, std::int32_t device, void* stream, const TenonLaunch* launch) {
    return guard([&] { self(state).launch_text({device, stream}, *launch); });
  };
  backend.take_slot_error = [](void* state, std::int32_t device, std::int32_t slot) {
    return guard([&] { self(state).index_faults().raise(device, slot); });
  };
  backend.rehearse = [](void* state, TenonError* (*body)(void*), void* body_state) {
    return guard([&] { self(state).rehearse([&] { check(body(body_state)); }); });
  };
}

struct WholeCallKernel {
  Gpu& gpu;
  bool (*run)(Gpu& gpu, TenonCall& call);
};

}  // namespace

void Registration::kernel(const char* op, bool (*run)(Gpu& gpu, TenonCall& call),
                          const KernelOptions& options) const {
  TenonKernel record = detail::kernel_record(op, device_type, options);
  record.state = &registry.own<WholeCallKernel>(WholeCallKernel{gpu, run});
  record.run = [](void* state, TenonCall* call) {
    const auto& kernel = *static_cast<const WholeCallKernel*>(state);
    bool declined = false;
    TenonError* error = guard([&] { declined = !kernel.run(kernel.gpu, *call); });
    return declined ? tenon_error_new(TENON_ERROR_DECLINED, "declined") : error;
  };
  check(tenon_register_kernel(registry.raw(), &record));
}

Gpu& register_backend(Registry& registry, const char* device_type,
                      std::unique_ptr<Driver> (*open)(Registry&)) {
  std::string folder = cache_folder(registry, device_type);
  const bool checks_libraries = registry.option<bool>("check_libraries").value_or(true);
  const std::int64_t staging_mib =
      registry.option<std::int64_t>("staging_mib", {.minimum = 16}).value_or(256);
  auto gpu = std::make_unique<Gpu>(open(registry), std::move(folder), checks_libraries, registry,
                                   device_type);
  // A device that could run no op must not become the default.
  std::ignore = gpu->driver().compiler();
  const Registration registration{registry, device_type, *gpu};

  auto backend = detail::sized<TenonBackend>();
  backend.device_type = device_type;
  backend.device_count = gpu->driver().device_count();
  backend.destroy = detail::destroy<Gpu>;
  backend.describe = [](void* state, std::int32_t device) {
    return self(state).properties(device).description.c_str();
  };
  backend.describe_library = [](void* state, std::int32_t index) {
    const char* line = nullptr;
    tenon_error_free(guard([&] { line = self(state).describe_library(index); }));
    return line;
  };
  add_memory(backend);
  add_streams(backend);
  add_launches(backend);
  backend.state = gpu.release();
  check(tenon_register_backend(registry.raw(), &backend));

  register_transfers(registration, staging_mib);
  register_attention(registration);
  register_convolution(registration);
  register_creation(registration);
  register_narrow(registration);
  register_reductions(registration);
  register_scans(registration);
  register_copies(registration);
  register_elementwise(registration);
  register_indexing(registration);
  register_pooling(registration);
  register_products(registration);
  register_rows(registration);
  register_sorting(registration);
  return registration.gpu;
}

}  // namespace tenon::gpu
