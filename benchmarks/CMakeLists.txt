find_package(benchmark REQUIRED)
set(TENON_PEER_PREFIX "" CACHE PATH "Where libtorch is installed, to compare Tenon with it")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# It uses the SDK's headers for dtypes, and does not link libtenon.
add_library(bench_harness STATIC harness.cpp)
target_include_directories(bench_harness PUBLIC . ${PROJECT_SOURCE_DIR}/sdk/include)
target_link_libraries(bench_harness PRIVATE benchmark::benchmark)

add_library(bench_models STATIC)
tenon_add_unit(bench_models models
  ../sdk/examples/classify/resnet.cpp ../sdk/examples/embed/model.cpp)
target_include_directories(bench_models PUBLIC ../sdk/examples)
target_link_libraries(bench_models PUBLIC Tenon::tenon)

add_executable(bench_gpu)
tenon_add_unit(bench_gpu gpu
  gpu.cpp ../sdk/examples/generate/decoder.cpp ../sdk/examples/generate/weights.cpp)
target_link_libraries(bench_gpu PRIVATE bench_harness bench_models nlohmann_json::nlohmann_json)

# The tests need no more than that, for the GPU bundle.
if(NOT TENON_BUILD_BENCHMARKS)
  return()
endif()

add_executable(bench_launch launch.cpp)
target_link_libraries(bench_launch PRIVATE benchmark::benchmark)

add_executable(bench_tenon limits.cpp)
set_source_files_properties(limits.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
tenon_add_unit(bench_tenon tenon
  tenon.cpp chain.cpp minilm_tenon.cpp narrow.cpp resnet_tenon.cpp training_tenon.cpp)
target_link_libraries(bench_tenon PRIVATE bench_harness bench_models)
add_dependencies(bench_tenon tenon_fftw tenon_lapack)
if(TARGET tenon_mpi)
  add_executable(bench_mpi mpi.cpp)
  target_link_libraries(bench_mpi PRIVATE Tenon::tenon tenon_system_mpi)
  add_dependencies(bench_mpi tenon_mpi)
endif()
add_executable(bench_simulation simulation/stencils.cpp)
set_source_files_properties(simulation/stencils.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast;-fopenmp-simd")
tenon_add_unit(bench_simulation simulation
  simulation/adapters.cpp simulation/main.cpp simulation/potentials.cpp)
target_link_libraries(bench_simulation PRIVATE Tenon::tenon)
add_executable(bench_lengths lengths.cpp)
target_link_libraries(bench_lengths PRIVATE Tenon::tenon)
add_executable(host_tenon hosts/tenon.cpp)
target_link_libraries(host_tenon PRIVATE Tenon::tenon)
set(libraries "tenon $<TARGET_FILE:tenon_sdk>\ntenon $<TARGET_FILE:tenon_cpu>\n")

# Torch's own CMake package wants the development files of protobuf and MKL, and changes flags.
find_path(peer_headers ATen/ATen.h HINTS ${TENON_PEER_PREFIX}/include NO_CACHE)
find_library(peer_core c10 HINTS ${TENON_PEER_PREFIX}/lib NO_CACHE)
find_library(peer_cpu torch_cpu HINTS ${TENON_PEER_PREFIX}/lib NO_CACHE)
if(peer_headers AND peer_core AND peer_cpu)
  add_library(bench_peer INTERFACE)
  target_include_directories(bench_peer SYSTEM INTERFACE
    ${peer_headers} ${peer_headers}/torch/csrc/api/include)
  target_link_libraries(bench_peer INTERFACE ${peer_cpu} ${peer_core})
  # It brings a newer C++ library than the linker sees, which is why it gets a process of its own.
  target_link_options(bench_peer INTERFACE LINKER:--allow-shlib-undefined)

  add_executable(bench_libtorch)
  tenon_add_unit(bench_libtorch libtorch
    libtorch.cpp minilm_libtorch.cpp resnet_libtorch.cpp training_libtorch.cpp)
  target_link_libraries(bench_libtorch PRIVATE bench_harness bench_peer)
  add_executable(host_libtorch hosts/libtorch.cpp)
  target_link_libraries(host_libtorch PRIVATE bench_peer)
  string(APPEND libraries "libtorch ${peer_core}\nlibtorch ${peer_cpu}\n")
else()
  message(STATUS "Benchmarking without libtorch: set TENON_PEER_PREFIX to compare with it")
endif()

# Tells report.py which sides there are, and whose size to take.
file(GENERATE OUTPUT libraries.txt CONTENT "${libraries}")
