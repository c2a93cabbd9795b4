target_sources(tenon_cpu PRIVATE codecs.cpp ranks.cpp words.cpp)

set_source_files_properties(codecs.cpp TARGET_DIRECTORY tenon_cpu
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
# Unoptimised, vqsort's inlined networks take minutes to compile and have huge stack frames. And
# GCC would copy the table of Highway's Compress to the stack at every use, unless it may merge it.
set_source_files_properties(words.cpp TARGET_DIRECTORY tenon_cpu
  PROPERTIES COMPILE_OPTIONS "-O2;-fmerge-all-constants")
