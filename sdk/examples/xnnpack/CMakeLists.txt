find_library(xnnpack XNNPACK NO_CACHE)
find_library(pthreadpool pthreadpool NO_CACHE)
find_file(xnnpack_header xnnpack.h NO_CACHE)
if(xnnpack_header)
  # XNNPACK has no version number. That of February 2022 has the second of these functions, and not
  # yet the third.
  file(STRINGS ${xnnpack_header} creators REGEX "xnn_create_runtime_v[23]\\(")
endif()
if(NOT xnnpack OR NOT pthreadpool OR NOT creators MATCHES "_v2" OR creators MATCHES "_v3")
  message(STATUS "Leaving out the example xnnpack, which needs the XNNPACK of Debian 12")
  return()
endif()

tenon_add_plugin(xnnpack compiler.cpp part.cpp)
cmake_path(GET xnnpack_header PARENT_PATH xnnpack_headers)
target_include_directories(xnnpack SYSTEM PRIVATE ${xnnpack_headers})
target_link_libraries(xnnpack PRIVATE ${xnnpack} ${pthreadpool})
