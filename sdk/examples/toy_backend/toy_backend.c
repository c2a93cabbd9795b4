/* A backend in plain C. With memory and two copy handlers, the device "toy" runs every op: the
 * runtime composes the other copies, and uses the CPU where there is no kernel. */
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

/* The C library stands in for a driver. Only this file reads or writes the memory. */
static TenonError* allocate(void* state, int32_t device, size_t bytes, void** result) {
  (void)state, (void)device;
  *result = aligned_alloc(64, (bytes + 63) / 64 * 64);
  return *result ? NULL : tenon_error_new(TENON_ERROR_OUT_OF_MEMORY, "the toy device is full");
}

static void deallocate(void* state, int32_t device, void* memory, size_t bytes) {
  (void)state, (void)device, (void)bytes;
  free(memory);
}

/* TENON_COPY_BYTES promises contiguous tensors of one dtype. */
static TenonError* move_bytes(void* state, const TenonTensor* target, const TenonTensor* source,
                              void* stream) {
  (void)state, (void)stream;
  memcpy(target->data, source->data, (size_t)source->count * tenon_dtype_size(source->dtype));
  return NULL;
}

/* The inputs arrive promoted, broadcast and, for TENON_KERNEL_CONTIGUOUS, without gaps. */
static TenonError* add_float32(void* state, TenonCall* call) {
  (void)state;
  const float* x1 = call->inputs[0]->data;
  const float* x2 = call->inputs[1]->data;
  float* sum = call->outputs[0]->data;
  for (int64_t i = 0; i < call->outputs[0]->count; ++i) sum[i] = x1[i] + x2[i];
  return NULL;
}

static TenonError* register_copy(TenonRegistry* registry, const char* source, const char* target) {
  const TenonCopyHandler handler = {.size = sizeof handler,
                                    .source_device_type = source,
                                    .target_device_type = target,
                                    .flags = TENON_COPY_BYTES,
                                    .run = move_bytes};
  return tenon_register_copy(registry, &handler);
}

static TenonError* initialize(void* state, TenonRegistry* registry) {
  (void)state;
  const TenonBackend backend = {.size = sizeof backend,
                                .device_type = "toy",
                                .device_count = 1,
                                .allocate = allocate,
                                .deallocate = deallocate};
  const TenonKernel add = {.size = sizeof add,
                           .op = "add",
                           .device_type = "toy",
                           .dtypes = 1U << TENON_FLOAT32,
                           .flags = TENON_KERNEL_CONTIGUOUS,
                           .run = add_float32};
  TenonError* error = tenon_register_backend(registry, &backend);
  if (!error) error = register_copy(registry, "cpu", "toy");
  if (!error) error = register_copy(registry, "toy", "cpu");
  if (!error) error = tenon_register_kernel(registry, &add);
  return error;
}

const TenonPlugin* tenon_plugin(void) {
  static const TenonPlugin plugin = {.size = sizeof plugin,
                                     .abi_version = TENON_ABI_VERSION,
                                     .name = "toy",
                                     .version = "1.0.0",
                                     .initialize = initialize};
  return &plugin;
}
