/* A host's own library with FFTW's interface, which the plugin's FFTW must never call. */
#include <stdlib.h>

__attribute__((visibility("default"))) void* fftw_malloc(size_t bytes) {
  (void)bytes;
  abort();
}

__attribute__((visibility("default"))) void* fftw_malloc_plain(size_t bytes) {
  return fftw_malloc(bytes);
}
