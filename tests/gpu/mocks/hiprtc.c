/* A mock hiprtc, which compiles nothing and shows a test each source. A real compiler cannot tell
 * which sources are reached, since it never sees those whose code is in the kernel cache. */
#include <elf.h>
#include <hip/hiprtc.h>
#include <string.h>

#include "mock.h"

const char* hiprtcGetErrorString(hiprtcResult result) { return result == 0 ? "fine" : "failed"; }

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* src, const char* name, int num,
                                 const char** headers, const char** names) {
  (void)name, (void)num, (void)headers, (void)names;
  if (mock_on_source != NULL) mock_on_source(src);
  *program = NULL;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int num, const char** options) {
  (void)program, (void)num, (void)options;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* code) {
  (void)program;
  *code = sizeof(Elf64_Ehdr);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  (void)program;
  memcpy(code, &(Elf64_Ehdr){.e_ident = ELFMAG}, sizeof(Elf64_Ehdr));
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* log) {
  (void)program;
  *log = 0;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  (void)program, (void)log;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  (void)program;
  return HIPRTC_SUCCESS;
}
