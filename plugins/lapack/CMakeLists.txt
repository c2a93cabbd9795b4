find_package(Threads REQUIRED)

tenon_add_shipped_plugin(lapack)
tenon_add_unit(tenon_lapack plugin
  plugin.cpp
  algorithms/team.cpp
  kernels/batch.cpp
  kernels/factors.cpp
  kernels/hermitian.cpp
  kernels/lu.cpp
  kernels/spectra.cpp
  kernels/stacks.cpp
  kernels/systems.cpp
  library/capacity.cpp
  library/library.cpp
  library/loading.cpp
  library/thread_slots.cpp)
target_link_libraries(tenon_lapack PRIVATE Threads::Threads)
# At -O2, GCC leaves the passes over a matrix's elements scalar.
target_compile_options(tenon_lapack PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
