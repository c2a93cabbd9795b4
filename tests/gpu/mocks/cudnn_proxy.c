/* Passes the plugin's calls on to the real cuDNN, which can plan for a GPU that is only described
 * to it. That description takes the place of the handle, and a plan is counted instead of run. */
#include <cudnn_graph.h>
#include <dlfcn.h>
#include <string.h>

/* NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
 */
int proxy_executions;
/** How many engines take the latest graph. */
int64_t proxy_engines;
static void* real;
static cudnnBackendDescriptor_t device;

#define REAL(name) (__extension__(__typeof__(name)*) dlsym(real, #name))

/** The description is JSON. */
int proxy_open(const char* path, const char* description) {
  real = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (real == NULL) return -1;
  REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
  REAL(cudnnBackendSetAttribute)(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                 (int64_t)strlen(description) + 1, description);
  return (int)REAL(cudnnBackendFinalize)(device);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) {
    int64_t given = 0;
    REAL(cudnnBackendGetAttribute)(*(const cudnnBackendDescriptor_t*)values,
                                   CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64,
                                   1, &given, &proxy_engines);
  }
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) {
    REAL(cudnnBackendSetAttribute)(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                                   CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (void*)&device);
  }
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE) {
    return REAL(cudnnBackendSetAttribute)(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (void*)&device);
  }
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  return REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t wanted,
                                       int64_t* count, void* values) {
  return REAL(cudnnBackendGetAttribute)(descriptor, name, type, wanted, count, values);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  return REAL(cudnnBackendCreateDescriptor)(type, descriptor);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return REAL(cudnnBackendFinalize)(descriptor);
}

const char* cudnnGetErrorString(cudnnStatus_t status) { return REAL(cudnnGetErrorString)(status); }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = (cudnnHandle_t)&device;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  (void)handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  (void)handle, (void)stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  (void)handle, (void)plan, (void)pack;
  ++proxy_executions;
  return CUDNN_STATUS_SUCCESS;
}
/* NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name) */
