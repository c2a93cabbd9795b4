target_sources(tenon_cpu PRIVATE indices.cpp loops.cpp walk.cpp)

set_source_files_properties(indices.cpp loops.cpp TARGET_DIRECTORY tenon_cpu
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
