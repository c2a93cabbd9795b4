# The ROCm plugin needs only HIP's headers to build. It then runs with ROCm 5, 6 and 7.
set(version 0)
find_path(TENON_HIP_INCLUDE_DIR hip/hiprtc.h
  HINTS ENV ROCM_PATH
  PATHS /opt/rocm
  PATH_SUFFIXES include
  DOC "The folder that holds hip/")
if(EXISTS ${TENON_HIP_INCLUDE_DIR}/hip/hip_version.h)
  file(STRINGS ${TENON_HIP_INCLUDE_DIR}/hip/hip_version.h version REGEX "^#define HIP_VERSION_MAJOR ")
  string(REGEX MATCH "[0-9]+" version "${version}")
endif()
if(NOT version GREATER_EQUAL 5)
  tenon_note_omission("the plugin rocm. It needs the headers of HIP 5 or later: install ROCm or "
    "Debian's libamdhip64-dev, or set ROCM_PATH.")
  return()
endif()

add_library(tenon_hip_headers INTERFACE)
target_include_directories(tenon_hip_headers SYSTEM INTERFACE ${TENON_HIP_INCLUDE_DIR})
target_compile_definitions(tenon_hip_headers INTERFACE __HIP_PLATFORM_AMD__)

tenon_add_shipped_plugin(rocm)
tenon_add_unit(tenon_rocm plugin hiprtc.cpp plugin.cpp rocblas.cpp)
target_link_libraries(tenon_rocm PRIVATE tenon_gpu tenon_hip_headers)
