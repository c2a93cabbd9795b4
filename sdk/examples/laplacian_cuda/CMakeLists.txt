enable_language(CUDA)
find_package(CUDAToolkit 12 QUIET) # The first with C++20.
if(NOT CUDAToolkit_FOUND)
  return()
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20) # CMake knows it from 3.25.2 on.
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
set_directory_properties(PROPERTIES COMPILE_OPTIONS "") # A parent's are not for nvcc.

tenon_add_plugin(laplacian_cuda laplacian_cuda.cu)
target_link_libraries(laplacian_cuda PRIVATE CUDA::cuda_driver)
# It needs the driver to load, so it stays out of the folder of plugins that load everywhere.
set_target_properties(laplacian_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/cuda)
