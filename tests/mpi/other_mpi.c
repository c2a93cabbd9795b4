/* The one function by which a host's MPICH is known. */
#include <string.h>

// NOLINTNEXTLINE(readability-identifier-naming): the standard gives it that name
__attribute__((visibility("default"))) int MPI_Get_library_version(char* version, int* length) {
  static const char text[] = "MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7 2022\n";
  memcpy(version, text, sizeof text);
  *length = (int)sizeof text - 1;
  return 0;
}
