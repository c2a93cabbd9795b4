# Each mock takes its vendor's own headers, so the compiler checks its signatures.
function(add_mock name headers)
  add_library(${name} MODULE mock.c ${ARGN})
  target_link_libraries(${name} PRIVATE ${headers})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES
    C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

if(TARGET tenon_cuda)
  add_mock(mock_cuda "tenon_cuda_headers;sim_machine;m"
    cublas.c cublaslt.cpp cuda.c cufft.c cusolver.c dense.c nvrtc.cpp)
  # The plugin opens this beside NVRTC.
  file(CREATE_LINK libmock_cuda.so ${CMAKE_CURRENT_BINARY_DIR}/libnvrtc-builtins.so.0.0 SYMBOLIC)
  # A toolkit need not be on the loader's path.
  find_library(TENON_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
    HINTS ${TENON_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64)
  file(CONFIGURE OUTPUT nvrtc_path.txt CONTENT "${TENON_NVRTC_LIBRARY}")

  if(EXISTS ${TENON_CUDNN_INCLUDE_DIR}/cudnn_graph.h)
    target_sources(mock_cuda PRIVATE cudnn.cpp)
    add_mock(cudnn_proxy "tenon_cuda_headers;${CMAKE_DL_LIBS}" cudnn_proxy.c)
    find_library(TENON_CUDNN_LIBRARY libcudnn_graph.so.9
      HINTS ${TENON_CUDNN_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64)
    file(CONFIGURE OUTPUT cudnn_path.txt CONTENT "${TENON_CUDNN_LIBRARY}")
  endif()
endif()
if(TARGET tenon_rocm)
  add_mock(mock_rocm tenon_hip_headers hip.c hiprtc.c rocblas.c)
  # The mock rocBLAS has code for one of the mock's GPUs.
  file(CONFIGURE OUTPUT rocblas/library/TensileLibrary_lazy_gfx90a.dat CONTENT "")
endif()
