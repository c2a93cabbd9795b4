/* Widens the mocks' matrices, and has OpenBLAS do the work. */
#include "dense.h"

#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "mock.h"

size_t size_of(cudaDataType type) {
  if (type == CUDA_R_32F) return 4;
  return type == CUDA_C_64F ? 16 : 8;
}

double complex load(const void* data, cudaDataType type, long long index) {
  if (type == CUDA_R_32F) return ((const float*)data)[index];
  if (type == CUDA_R_64F) return ((const double*)data)[index];
  if (type == CUDA_C_32F) return ((const float complex*)data)[index];
  return ((const double complex*)data)[index];
}

void store(void* data, cudaDataType type, long long index, double complex value) {
  if (type == CUDA_R_32F) ((float*)data)[index] = (float)value;
  if (type == CUDA_R_64F) ((double*)data)[index] = (double)value;
  if (type == CUDA_C_32F) ((float complex*)data)[index] = (float complex)value;
  if (type == CUDA_C_64F) ((double complex*)data)[index] = value;
}

bool are_on_device(const void* elements, long long count, size_t size) {
  return count > 0 && (uintptr_t)elements % size == 0 &&
         mock_owner(mock_memory, elements, count * size) == mock_current_device();
}

bool is_on_device(Matrix a) {
  return a.rows > 0 && a.columns > 0 && a.leading >= a.rows &&
         are_on_device(a.data, a.rows + ((a.columns - 1) * a.leading), size_of(a.type));
}

bool is_batch(const void* addresses, int count) {
  return count <= 65535 && are_on_device(addresses, count, sizeof(void*));
}

static bool is_in(char part, long long row, long long column) {
  return part == 'A' || (part == 'L' ? row >= column : row <= column);
}

bool is_finite(Matrix a, char part) {
  for (long long i = 0; i < a.rows * a.columns; ++i) {
    const double complex z = load(a.data, a.type, (i % a.rows) + (i / a.rows * a.leading));
    if (is_in(part, i % a.rows, i / a.rows) && !(isfinite(creal(z)) && isfinite(cimag(z)))) {
      return false;
    }
  }
  return true;
}

void poison_other_triangle(Matrix a, char uplo) {
  for (long long i = 0; i < a.rows * a.columns; ++i) {
    if (is_in(uplo, i % a.rows, i / a.rows)) continue;
    store(a.data, a.type, (i % a.rows) + (i / a.rows * a.leading), NAN);
  }
}

static double complex* widen(Matrix a) {
  double complex* wide = malloc(a.rows * a.columns * sizeof *wide);
  for (long long i = 0; i < a.rows * a.columns; ++i) {
    wide[i] = load(a.data, a.type, (i % a.rows) + (i / a.rows * a.leading));
  }
  return wide;
}

static void put_back(Matrix a, double complex* wide) {
  for (long long i = 0; i < a.rows * a.columns; ++i) {
    store(a.data, a.type, (i % a.rows) + (i / a.rows * a.leading), wide[i]);
  }
  free(wide);
}

/* Fortran takes pointers, and then the length of each text. */
typedef void (*Routine)(const void*, const void*, const void*, const void*, const void*,
                        const void*, const void*, const void*, const void*, const void*,
                        const void*, size_t, size_t, size_t, size_t);

static void call(const char* name, const void* const a[11]) {
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  Routine routine = NULL;
  if (library != NULL) *(void**)&routine = dlsym(library, name);
  if (!mock_require(routine != NULL, "the mock", "libopenblas.so.0")) return;
  routine(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], 1, 1, 1, 1);
}

/* A routine with fewer parameters finds the lengths of its texts in the place of more pointers. */
#define LENGTH ((const void*)1)
#define CALL(name, ...) call(name, (const void* const[11]){__VA_ARGS__})

int dense_potrf(char uplo, Matrix a) {
  const int n = (int)a.rows;
  int info = 0;
  double complex* wide = widen(a);
  CALL("zpotrf_", &uplo, &n, wide, &n, &info, LENGTH);
  put_back(a, wide);
  return info;
}

int dense_getrf(Matrix a, int* pivots) {
  const int m = (int)a.rows;
  const int n = (int)a.columns;
  int info = 0;
  double complex* wide = widen(a);
  CALL("zgetrf_", &m, &n, wide, &m, pivots, &info);
  put_back(a, wide);
  return info;
}

void dense_getrs(char trans, Matrix a, const int* pivots, Matrix b) {
  const int n = (int)a.rows;
  const int columns = (int)b.columns;
  int info = 0;
  double complex* factors = widen(a);
  double complex* wide = widen(b);
  CALL("zgetrs_", &trans, &n, &columns, factors, &n, pivots, wide, &n, &info, LENGTH);
  put_back(b, wide);
  free(factors);
}

void dense_trsm(const char options[4], double complex alpha, Matrix a, Matrix b) {
  const int size = (int)a.rows;
  const int m = (int)b.rows;
  const int n = (int)b.columns;
  double complex* triangle = widen(a);
  double complex* wide = widen(b);
  CALL("ztrsm_", options, options + 1, options + 2, options + 3, &m, &n, &alpha, triangle, &size,
       wide, &m);
  put_back(b, wide);
  free(triangle);
}

int dense_heev(char uplo, Matrix a, double* values) {
  const int n = (int)a.rows;
  const int work_size = 66 * n;
  int info = 0;
  double complex* wide = widen(a);
  double complex* work = malloc(work_size * sizeof *work);
  double* real_work = malloc(3 * sizeof *real_work * n);
  CALL("zheev_", "V", &uplo, &n, wide, &n, values, work, &work_size, real_work, &info, LENGTH);
  const bool is_real = a.type == CUDA_R_32F || a.type == CUDA_R_64F;
  for (long long i = 0; i < a.rows * n; ++i) wide[i] *= is_real ? -1 : 0.6 + (0.8 * I);
  put_back(a, wide);
  free(work);
  free(real_work);
  return info;
}
