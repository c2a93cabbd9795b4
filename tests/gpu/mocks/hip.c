/* A mock HIP runtime. Its devices are gfx90a, gfx1030, and two that no hiprtc knows. */
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mock.h"

#define REFUSAL hipErrorInvalidValue
/* As the real one does, it keeps a failure as the thread's last error, and crashes once `exit` has
 * torn it down. */
#define ENTER_HIP()                                   \
  do {                                                \
    if (has_ended) abort();                           \
    const hipError_t ordered = mock_enter(__func__);  \
    if (ordered != hipSuccess) return leave(ordered); \
  } while (0)

static const struct {
  const char* name;
  int warp_size;
  /* The low byte of an ELF header's flags. */
  unsigned machine;
} devices[mock_device_count] = {
    {"gfx90a:sramecc+:xnack-", 64, 0x3f}, {"gfx1030", 32, 0x36}, {"gfx9999", 64, 0}, {"", 64, 0}};
static bool has_ended;
static _Thread_local int current;
static _Thread_local hipError_t last_error;

static void end(void) { has_ended = true; }

static hipError_t leave(hipError_t result) {
  if (result != hipSuccess) last_error = result;
  return result;
}

static bool is_current(MockKind kind, const void* address, size_t bytes) {
  return mock_owner(kind, address, bytes) == current;
}

int mock_current_device(void) { return current; }

hipError_t hipGetLastError(void) {
  const hipError_t error = last_error;
  last_error = hipSuccess;
  return error;
}

const char* hipGetErrorName(hipError_t error) {
  static _Thread_local char name[32];
  snprintf(name, sizeof name, "ERROR_%d", (int)error);
  return name;
}

hipError_t hipRuntimeGetVersion(int* version) {
  const int asked = (int)mock_read("version");
  *version = asked != 0 ? asked : HIP_VERSION;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
  ENTER_HIP();
  static bool has_started;
  if (!has_started) has_started = atexit(end) == 0;
  *count = mock_device_count;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* prop, int device) {
  ENTER_HIP();
  REQUIRE(device >= 0 && device < mock_device_count);
  *prop = (hipDeviceProp_t){.totalGlobalMem = (size_t)16 << 30,
                            .warpSize = devices[device].warp_size,
                            .maxGridSize = {2147483647},
                            .multiProcessorCount = 104};
  snprintf(prop->name, sizeof prop->name, "Mock %d", device);
  snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s", devices[device].name);
  return hipSuccess;
}

/* As ROCm 6 and 7 have it, up to the last member that the plugin reads. */
#if HIP_VERSION_MAJOR == 5
// NOLINTBEGIN(readability-identifier-naming)
typedef struct {
  char name[256], uuid[16], luid[8];
  unsigned luidDeviceNodeMask;
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignment, texturePitchAlignment;
  int deviceOverlap, multiProcessorCount;
  char others[768], gcnArchName[256];
} LaterProperties;

hipError_t hipGetDevicePropertiesR0600(LaterProperties* later, int device) {
  ENTER_HIP();
  hipDeviceProp_t found;
  const hipError_t result = hipGetDeviceProperties(&found, device);
  *later = (LaterProperties){.totalGlobalMem = found.totalGlobalMem,
                             .warpSize = found.warpSize,
                             .maxGridSize = {found.maxGridSize[0]},
                             .multiProcessorCount = found.multiProcessorCount};
  memcpy(later->name, found.name, sizeof later->name);
  memcpy(later->gcnArchName, found.gcnArchName, sizeof later->gcnArchName);
  return result;
}
// NOLINTEND(readability-identifier-naming)
#endif

hipError_t hipGetDevice(int* device) {
  ENTER_HIP();
  *device = current;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  ENTER_HIP();
  REQUIRE(device >= 0 && device < mock_device_count);
  current = device;
  return hipSuccess;
}

hipError_t hipMalloc(void** ptr, size_t size) {
  ENTER_HIP();
  REQUIRE(size > 0);
  *ptr = mock_make(mock_memory, current, size);
  return leave(*ptr != NULL ? hipSuccess : hipErrorOutOfMemory);
}

hipError_t hipFree(void* ptr) {
  ENTER_HIP();
  REQUIRE(is_current(mock_memory, ptr, 1) && mock_destroy(mock_memory, ptr));
  return hipSuccess;
}

hipError_t hipHostMalloc(void** ptr, size_t size, unsigned flags) {
  ENTER_HIP();
  REQUIRE(flags == (hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent));
  *ptr = mock_make(mock_pinned, current, size);
  return leave(*ptr != NULL ? hipSuccess : hipErrorOutOfMemory);
}

hipError_t hipHostFree(void* ptr) {
  ENTER_HIP();
  REQUIRE(mock_destroy(mock_pinned, ptr));
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void* dst, const void* src, size_t size, hipMemcpyKind kind,
                          hipStream_t stream) {
  ENTER_HIP();
  REQUIRE(kind == hipMemcpyDeviceToHost ? mock_owner(mock_pinned, dst, size) >= 0
                                        : is_current(mock_memory, dst, size));
  REQUIRE(kind == hipMemcpyHostToDevice ? mock_owner(mock_pinned, src, size) >= 0
                                        : is_current(mock_memory, src, size));
  REQUIRE(mock_is_stream_of(current, stream));
  memcpy(dst, src, size);
  return hipSuccess;
}

hipError_t hipMemcpyPeerAsync(void* dst, int id, const void* src, int device, size_t size,
                              hipStream_t stream) {
  ENTER_HIP();
  REQUIRE(mock_owner(mock_memory, dst, size) == id && mock_owner(mock_memory, src, size) == device);
  REQUIRE(mock_is_stream_of(current, stream));
  memcpy(dst, src, size);
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  ENTER_HIP();
  REQUIRE(flags == hipStreamNonBlocking);
  *stream = mock_make(mock_stream, current, 1);
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  ENTER_HIP();
  REQUIRE(mock_is_stream_of(current, stream) && mock_destroy(mock_stream, stream));
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  ENTER_HIP();
  REQUIRE(mock_is_stream_of(current, stream));
  return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  ENTER_HIP();
  REQUIRE(mock_is_stream_of(current, stream) && mock_owner(mock_event, event, 1) >= 0 &&
          flags == 0);
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  ENTER_HIP();
  REQUIRE(flags == hipEventDisableTiming);
  *event = mock_make(mock_event, current, 1);
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  ENTER_HIP();
  REQUIRE(is_current(mock_event, event, 1) && mock_is_stream_of(current, stream));
  return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
  ENTER_HIP();
  REQUIRE(is_current(mock_event, event, 1));
  return leave(mock_is_busy ? hipErrorNotReady : hipSuccess);
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  ENTER_HIP();
  REQUIRE(is_current(mock_event, event, 1));
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  ENTER_HIP();
  REQUIRE(is_current(mock_event, event, 1) && mock_destroy(mock_event, event));
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  ENTER_HIP();
  const Elf64_Ehdr* header = image;
  REQUIRE(memcmp(image, ELFMAG, SELFMAG) == 0);
  /* The mock hiprtc's code is for no machine. */
  REQUIRE(header->e_machine == EM_NONE ||
          (header->e_machine == EM_AMDGPU && (header->e_flags & 0xff) == devices[current].machine));
  mock_note("devices_with_code", mock_read("devices_with_code") | 1 << current);
  *module = mock_make(mock_module, current, 1);
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  ENTER_HIP();
  REQUIRE(is_current(mock_module, module, 1) && strcmp(name, "tenon_entry") == 0);
  *function = (hipFunction_t)module;
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  ENTER_HIP();
  REQUIRE(is_current(mock_module, module, 1) && mock_destroy(mock_module, module));
  return hipSuccess;
}

// NOLINTBEGIN(readability-identifier-naming)
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned shared, hipStream_t stream,
                                 void** params, void** extra) {
  ENTER_HIP();
  REQUIRE(is_current(mock_module, function, 1) && mock_is_stream_of(current, stream));
  REQUIRE(gridDimX >= 1 && (uint64_t)gridDimX * blockDimX <= UINT32_MAX);
  REQUIRE(blockDimX >= 1 && blockDimX <= 1024 && shared == 0);
  REQUIRE(gridDimY == 1 && gridDimZ == 1 && blockDimY == 1 && blockDimZ == 1);
  REQUIRE(params == NULL && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[1] != NULL);
  REQUIRE(extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && *(size_t*)extra[3] <= 4096);
  REQUIRE(extra[4] == HIP_LAUNCH_PARAM_END);
  mock_note("stream", (long long)stream);
  return hipSuccess;
}
// NOLINTEND(readability-identifier-naming)
