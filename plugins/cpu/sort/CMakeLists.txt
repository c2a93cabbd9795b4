target_sources(tenon_cpu PRIVATE codecs.cpp ranks.cpp words.cpp)

set_source_files_properties(codecs.cpp TARGET_DIRECTORY tenon_cpu
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")

# GCC copies the table of Highway's Compress to the stack at every use, unless it may merge
# constants. The rest is for debug builds. Unoptimised, or with checks of every temporary's address,
# vqsort's inlined networks take minutes to compile and up to 200 KiB of stack, and AddressSanitizer
# takes the merged table for a local that has left its scope. Its other checks stay on.
set_property(SOURCE words.cpp TARGET_DIRECTORY tenon_cpu PROPERTY COMPILE_OPTIONS
  -fmerge-all-constants
  "$<$<CONFIG:Debug>:-O2;-fno-sanitize-address-use-after-scope>"
  "$<$<CONFIG:Debug>:-fno-sanitize=null,alignment,object-size,vptr,pointer-overflow>")
