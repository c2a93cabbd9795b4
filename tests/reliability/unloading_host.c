/* A host that links neither libtenon nor the C++ library. It opens and closes libtenon again and
 * again, and computes on threads that end before the close and on threads that end after it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static struct {
  __typeof__(tenon_runtime_new)* runtime_new;
  __typeof__(tenon_runtime_release)* runtime_release;
  __typeof__(tenon_tensor_wrap)* tensor_wrap;
  __typeof__(tenon_tensor_read)* tensor_read;
  __typeof__(tenon_tensor_release)* tensor_release;
  __typeof__(tenon_op_id)* op_id;
  __typeof__(tenon_call)* call;
  __typeof__(tenon_error_message)* error_message;
  __typeof__(tenon_error_free)* error_free;
} api;

static TenonRuntime* runtime;
static pthread_barrier_t meeting;

static void require(int holds, const char* failure) {
  if (holds) return;
  fprintf(stderr, "%s\n", failure);
  _Exit(EXIT_FAILURE);
}

static void check(TenonError* error) {
  if (error != NULL) require(0, api.error_message(error));
}

static void import(void* library, const char* name, void* function) {
  *(void**)function = dlsym(library, name);
  require(*(void**)function != NULL, name);
}

static void* open_tenon(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  require(library != NULL, dlerror());
  import(library, "tenon_runtime_new", &api.runtime_new);
  import(library, "tenon_runtime_release", &api.runtime_release);
  import(library, "tenon_tensor_wrap", &api.tensor_wrap);
  import(library, "tenon_tensor_read", &api.tensor_read);
  import(library, "tenon_tensor_release", &api.tensor_release);
  import(library, "tenon_op_id", &api.op_id);
  import(library, "tenon_call", &api.call);
  import(library, "tenon_error_message", &api.error_message);
  import(library, "tenon_error_free", &api.error_free);
  return library;
}

/* Replaces `*x` by the op's result. */
static TenonError* apply(const char* op, TenonTensor** x) {
  const TenonValue input = {.kind = TENON_KIND_TENSOR, .as.tensor = *x};
  TenonArguments call = {.size = sizeof call, .inputs = &input, .input_count = 1};
  check(api.op_id(op, &call.op));
  TenonError* error = api.call(&call, x);
  if (error == NULL) api.tensor_release(input.as.tensor);
  return error;
}

/* The sum of an op's result on a square matrix of twos. */
static double total(const char* op, int64_t side) {
  double two = 2;
  const int64_t shape[] = {side, side};
  const int64_t strides[] = {0, 0};
  const TenonLayout layout = {sizeof layout, TENON_FLOAT64, 2, shape, strides};
  const TenonLoan loan = {.size = sizeof loan, .data = &two};
  TenonTensor* x = NULL;
  check(api.tensor_wrap(runtime, &layout, &loan, &x));
  check(apply(op, &x));
  /* An exception gives the thread some state in the C++ library. */
  TenonError* error = apply("matmul", &x);
  require(error != NULL, "matmul took one input");
  api.error_free(error);
  check(apply("sum", &x));
  check(apply("real", &x));
  double result = 0;
  check(api.tensor_read(x, TENON_FLOAT64, &result));
  api.tensor_release(x);
  return result;
}

/* The pool, FFTW and LAPACK each have threads, locks or exit handlers of their own. */
static void* compute(void* unused) {
  require(total("negative", 256) == -2 * 256 * 256, "negative is wrong");
  require(total("rfft", 4) == 2 * 4 * 4, "rfft is wrong");
  require(total("inv", 1) == 0.5, "inv is wrong");
  return unused;
}

static void* compute_and_outlast(void* unused) {
  compute(NULL);
  pthread_barrier_wait(&meeting); /* It has computed. */
  pthread_barrier_wait(&meeting); /* The library is closed. */
  return unused;
}

int main(int count, char** arguments) {
  require(count == 2, "usage: unloading_host LIBTENON");
  require(dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) == NULL, "libtenon is loaded already");
  pthread_barrier_init(&meeting, NULL, 2);
  for (int round = 0; round < 10; ++round) {
    void* library = open_tenon(arguments[1]);
    check(api.runtime_new(NULL, &runtime));
    pthread_t early;
    pthread_t late;
    require(pthread_create(&early, NULL, compute, NULL) == 0, "cannot start a thread");
    require(pthread_create(&late, NULL, compute_and_outlast, NULL) == 0, "cannot start a thread");
    pthread_join(early, NULL);
    pthread_barrier_wait(&meeting);
    /* Last, so that the pool's workers are still awake at the close. */
    compute(NULL);
    api.runtime_release(runtime);
    require(dlclose(library) == 0, "dlclose failed");
    pthread_barrier_wait(&meeting);
    pthread_join(late, NULL);
  }
  return EXIT_SUCCESS;
}
