/* A mock libcuda. Its devices are sm_80, sm_90, one newer than any NVRTC and one older. */
#include <cuda.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mock.h"
#include "nvrtc_code.h"

#define REFUSAL CUDA_ERROR_INVALID_VALUE
#define ENTER_CONTEXT() \
  ENTER();              \
  REQUIRE(mock_current_device() >= 0)

static const int capabilities[mock_device_count] = {80, 90, 990, 35};
/* A device's handle need not be its number. */
enum { first_handle = 100, deepest = 8 };
static bool is_initialized;
/* A context is the address of its number of retains. */
static _Atomic int retains[mock_device_count];
static _Thread_local int stack[deepest];
static _Thread_local int depth;

static CUcontext context_of(int device) { return (CUcontext)&retains[device]; }
static int device_of(CUcontext context) { return (int)((_Atomic int*)context - retains); }
static bool is_device(CUdevice handle) {
  return is_initialized && handle >= first_handle && handle < first_handle + mock_device_count;
}

int mock_current_device(void) { return depth > 0 ? stack[depth - 1] : -1; }
int mock_stack_depth(void) { return depth; }
int mock_retains(int device) { return retains[device]; }

static bool is_current(MockKind kind, const void* address, size_t bytes) {
  return mock_owner(kind, address, bytes) == mock_current_device();
}
static bool is_current_stream(CUstream stream) {
  return mock_is_stream_of(mock_current_device(), stream);
}

CUresult cuInit(unsigned flags) {
  ENTER();
  REQUIRE(flags == 0);
  is_initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  const int asked = (int)mock_read("version");
  *version = asked != 0 ? asked : CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** str) {
  static _Thread_local char name[32];
  snprintf(name, sizeof name, "ERROR_%d", (int)error);
  *str = name;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** str) {
  *str = error == CUDA_ERROR_NO_DEVICE ? "no device" : "it failed";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  REQUIRE(is_initialized);
  *count = mock_device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = first_handle + ordinal;
  REQUIRE(is_device(*device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  REQUIRE(is_device(device));
  snprintf(name, length, "Mock %d", device - first_handle);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  REQUIRE(is_device(device));
  *bytes = ((size_t)16 << 30) - 1000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attribute, CUdevice device) {
  REQUIRE(is_device(device));
  const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
      [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = capabilities[device - first_handle] / 10,
      [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = capabilities[device - first_handle] % 10,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = 2147483647,
      [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 108,
      [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32};
  *pi = values[attribute];
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* ctx, CUdevice device) {
  ENTER();
  REQUIRE(is_device(device));
  ++retains[device - first_handle];
  *ctx = context_of(device - first_handle);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  REQUIRE(is_device(device) && retains[device - first_handle]-- > 0);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* ctx) {
  ENTER();
  *ctx = depth > 0 ? context_of(mock_current_device()) : NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  ENTER();
  REQUIRE(depth < deepest && retains[device_of(ctx)] > 0);
  stack[depth++] = device_of(ctx);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* ctx) {
  ENTER_CONTEXT();
  *ctx = context_of(stack[--depth]);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* ptr, size_t bytes) {
  ENTER_CONTEXT();
  REQUIRE(bytes > 0);
  *ptr = (CUdeviceptr)mock_make(mock_memory, mock_current_device(), bytes);
  if (*ptr == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  /* As a float of any width, this is huge. */
  if (mock_read("runs_kernels") != 0) memset((void*)*ptr, 0x7a, bytes < 1 << 20 ? bytes : 1 << 20);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr ptr) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_memory, (void*)ptr, 1) && mock_destroy(mock_memory, (void*)ptr));
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** pp, size_t bytes, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE(flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  *pp = mock_make(mock_pinned, mock_current_device(), bytes);
  return *pp != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void* pointer) {
  ENTER_CONTEXT();
  REQUIRE(mock_destroy(mock_pinned, pointer));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void* src, size_t count, CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_memory, (void*)dst, count) && is_current_stream(stream));
  REQUIRE(mock_owner(mock_pinned, src, count) >= 0);
  memcpy((void*)dst, src, count);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* dst, CUdeviceptr src, size_t count, CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_memory, (void*)src, count) && is_current_stream(stream));
  REQUIRE(mock_owner(mock_pinned, dst, count) >= 0);
  memcpy(dst, (void*)src, count);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dst, CUdeviceptr src, size_t count, CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_memory, (void*)dst, count) && is_current(mock_memory, (void*)src, count));
  REQUIRE(is_current_stream(stream));
  memcpy((void*)dst, (void*)src, count);
  return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-identifier-naming)
CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dstContext, CUdeviceptr src,
                           CUcontext srcContext, size_t count, CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(mock_owner(mock_memory, (void*)dst, count) == device_of(dstContext));
  REQUIRE(mock_owner(mock_memory, (void*)src, count) == device_of(srcContext));
  REQUIRE(is_current_stream(stream));
  memcpy((void*)dst, (void*)src, count);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE(flags == CU_STREAM_NON_BLOCKING);
  *stream = mock_make(mock_stream, mock_current_device(), 1);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(is_current_stream(stream) && mock_destroy(mock_stream, stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(is_current_stream(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE(is_current_stream(stream) && mock_owner(mock_event, event, 1) >= 0 && flags == 0);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
  *event = mock_make(mock_event, mock_current_device(), 1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_event, event, 1) && is_current_stream(stream));
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_event, event, 1));
  return mock_is_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_event, event, 1));
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_event, event, 1) && mock_destroy(mock_event, event));
  return CUDA_SUCCESS;
}

/* Notes the most local memory, in which registers spill, that a function has had. Each record of
 * this section has a format, an attribute, and then a value or the length of one. */
static void note_frames(const char* image) {
  enum { with_length = 4, frame_size = 0x11 };
  const Elf64_Ehdr* header = (const void*)image;
  const Elf64_Shdr* sections = (const void*)(image + header->e_shoff);
  const char* names = image + sections[header->e_shstrndx].sh_offset;
  for (const Elf64_Shdr* own = sections; own < sections + header->e_shnum; ++own) {
    if (strcmp(names + own->sh_name, ".nv.info") != 0) continue;
    const uint32_t* words = (const void*)(image + own->sh_offset);
    for (size_t i = 0; i < own->sh_size / 4; ++i) {
      if ((words[i] & 0xff) != with_length) continue;
      if ((words[i] >> 8 & 0xff) == frame_size && words[i + 2] > mock_read("frame_bytes")) {
        mock_note("frame_bytes", words[i + 2]);
      }
      i += (words[i] >> 16) / 4;
    }
  }
}

/* Notes the architecture of the code, which for PTX is negative. */
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER_CONTEXT();
  const int capability = capabilities[mock_current_device()];
  void* const host_code = load_host_code(image);
  if (host_code != NULL) {
    mock_note("architecture", capability);
  } else if (memcmp(image, ELFMAG, SELFMAG) == 0) {
    const Elf64_Ehdr* header = image;
    const unsigned shift = header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
    REQUIRE(header->e_machine == EM_CUDA && (int)(header->e_flags >> shift & 0xff) == capability);
    mock_note("architecture", capability);
    note_frames(image);
  } else {
    const char* target = strstr(image, ".target sm_");
    REQUIRE(target != NULL && strstr(image, ".entry tenon_entry") != NULL);
    const long architecture = strtol(target + strlen(".target sm_"), NULL, 10);
    REQUIRE(architecture <= capability);
    mock_note("architecture", -architecture);
  }
  mock_note("devices_with_code", mock_read("devices_with_code") | 1 << mock_current_device());
  *module = mock_make(mock_module, mock_current_device(), sizeof host_code);
  *(void**)*module = host_code;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* func, CUmodule mod, const char* name) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_module, mod, 1) && strcmp(name, "tenon_entry") == 0);
  *func = (CUfunction)mod;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule mod) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_module, mod, 1));
  unload_host_code(*(void**)mod);
  REQUIRE(mock_destroy(mock_module, mod));
  return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-identifier-naming)
CUresult cuLaunchKernel(CUfunction function, unsigned gridDimX, unsigned gridDimY,
                        unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                        unsigned blockDimZ, unsigned shared, CUstream stream, void** params,
                        void** extra) {
  ENTER_CONTEXT();
  REQUIRE(is_current(mock_module, function, 1) && is_current_stream(stream));
  REQUIRE(gridDimX >= 1 && gridDimX <= 2147483647 && gridDimY == 1 && gridDimZ == 1);
  REQUIRE(blockDimX >= 1 && blockDimX <= 1024 && blockDimY == 1 && blockDimZ == 1);
  REQUIRE(shared == 0 && params != NULL && params[0] != NULL && extra == NULL);
  mock_note("stream", (long long)stream);
  void* const host_code = *(void**)function;
  if (host_code == NULL) return CUDA_SUCCESS;
  const char* fault = run_host_code(host_code, gridDimX, (int)blockDimX, params[0]);
  return mock_require(*fault == '\0', "a kernel's fault", fault) ? CUDA_SUCCESS
                                                                 : CUDA_ERROR_LAUNCH_FAILED;
}
// NOLINTEND(readability-identifier-naming)
