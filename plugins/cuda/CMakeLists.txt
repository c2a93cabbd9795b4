# The CUDA plugin needs only headers to build: those of the driver and of four libraries, in one
# folder.
set(version 0)
find_path(TENON_CUDA_INCLUDE_DIR cuda.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include
  DOC "The headers of the CUDA toolkit")
set(has_headers TRUE)
foreach(header cublasLt.h cublas_v2.h cuda.h cufft.h cusolverDn.h nvrtc.h)
  if(NOT EXISTS ${TENON_CUDA_INCLUDE_DIR}/${header})
    set(has_headers FALSE)
  endif()
endforeach()
if(has_headers)
  file(STRINGS ${TENON_CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
endif()
if(NOT version GREATER_EQUAL 12000)
  tenon_note_omission("the plugin cuda. It needs the headers of CUDA 12 or later, with those of "
    "NVRTC, cuBLAS, cuFFT and cuSOLVER: install the toolkit, or set CUDAToolkit_ROOT. "
    "`./dev archive` fetches NVIDIA's wheels instead.")
  unset(TENON_CUDA_INCLUDE_DIR CACHE)
  return()
endif()

add_library(tenon_cuda_headers INTERFACE)
# From CUDA 13 on, cuBLAS's headers include some from cccl/.
target_include_directories(tenon_cuda_headers SYSTEM INTERFACE
  ${TENON_CUDA_INCLUDE_DIR} ${TENON_CUDA_INCLUDE_DIR}/cccl)

find_path(TENON_CUDNN_INCLUDE_DIR cudnn_graph.h
  HINTS ${TENON_CUDA_INCLUDE_DIR}
  DOC "The headers of cuDNN 9")
if(EXISTS ${TENON_CUDNN_INCLUDE_DIR}/cudnn_graph.h)
  target_include_directories(tenon_cuda_headers SYSTEM INTERFACE ${TENON_CUDNN_INCLUDE_DIR})
  target_compile_definitions(tenon_cuda_headers INTERFACE TENON_CUDA_HAS_CUDNN)
  set(cudnn cudnn.cpp cudnn_graph.cpp)
else()
  tenon_note_omission("cuDNN in the plugin cuda. It needs the headers of cuDNN 9: install them, or "
    "set TENON_CUDNN_INCLUDE_DIR.")
  set(cudnn "")
endif()

tenon_add_shipped_plugin(cuda)
tenon_add_unit(tenon_cuda plugin
  cublas.cpp cublaslt.cpp ${cudnn} cufft.cpp cusolver.cpp fourier.cpp linalg.cpp nvrtc.cpp
  plugin.cpp)
tenon_embed(tenon_cuda cuda_sources
  ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cuh)
target_link_libraries(tenon_cuda PRIVATE tenon_gpu tenon_cuda_headers)
