find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_package(hwy 1.0 REQUIRED)

set(kernels
  kernels/activations.cpp
  kernels/arithmetic.cpp
  kernels/attention.cpp
  kernels/bitwise.cpp
  kernels/comparison.cpp
  kernels/creation.cpp
  kernels/exponential.cpp
  kernels/extremes.cpp
  kernels/indexing.cpp
  kernels/inverse_trigonometric.cpp
  kernels/logarithms.cpp
  kernels/normalization.cpp
  kernels/powers.cpp
  kernels/products.cpp
  kernels/random.cpp
  kernels/reductions.cpp
  kernels/rounding.cpp
  kernels/scans.cpp
  kernels/sorting.cpp
  kernels/statistics.cpp
  kernels/trigonometric.cpp
)
# Loops marked `omp simd` are vectorised, with no OpenMP library. Contraction is off because the
# compiler may fuse a loop's body and not its tail, and an element's bits must not depend on that.
set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
  -fopenmp-simd -ffp-contract=off -fno-trapping-math -fno-math-errno
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# A fold's few lanes stay in registers only if their loops are unrolled, and never become memset.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE kernels/extremes.cpp kernels/reductions.cpp kernels/statistics.cpp
    APPEND PROPERTY COMPILE_OPTIONS
    -fpeel-loops --param=max-completely-peel-times=3 -fno-tree-loop-distribute-patterns)
endif()
# These loops are a few instructions long, so counting would be a good part of their work.
set_property(SOURCE kernels/arithmetic.cpp kernels/rounding.cpp APPEND PROPERTY COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-funroll-loops;--param=max-unroll-times=4>")
# See workers.hpp. Inlining keeps the linker from mixing its library functions with instrumented ones.
set_property(SOURCE backend/workers.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=thread -O2)

tenon_add_shipped_plugin(cpu
  plugin.cpp
  backend/backend.cpp
  backend/helper.cpp
  backend/memory.cpp
  backend/pool.cpp
  backend/processors.cpp
  backend/workers.cpp
  engine/computed_leaves.cpp
  engine/elementwise.cpp
  engine/evaluator.cpp
  engine/leaves.cpp
  engine/plan.cpp
  engine/reduction.cpp
  engine/row_batches.cpp
  engine/scan.cpp
  engine/schedule.cpp
  engine/small.cpp
  engine/tiling.cpp
  kernels/kernels.cpp
  ${kernels})
target_link_libraries(tenon_cpu PRIVATE TBB::tbb Threads::Threads)

add_subdirectory(convolution)
add_subdirectory(copy)
add_subdirectory(index)
add_subdirectory(matmul)
add_subdirectory(sort)
add_subdirectory(vector)
