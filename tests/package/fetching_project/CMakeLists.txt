# A project that builds Tenon as a part of itself. It starts as a C project, the harder case.
cmake_minimum_required(VERSION 3.25)
project(FetchingProject LANGUAGES C)

include(FetchContent)
FetchContent_Declare(Tenon GIT_REPOSITORY ${TENON_URL} GIT_TAG main)
FetchContent_MakeAvailable(Tenon)

add_executable(c_host ${tenon_SOURCE_DIR}/sdk/examples/c_host/c_host.c)
target_link_libraries(c_host PRIVATE Tenon::tenon)

if(WITH_CXX)
  enable_language(CXX)
  add_executable(tour ${tenon_SOURCE_DIR}/sdk/examples/tour/tour.cpp)
  target_link_libraries(tour PRIVATE Tenon::tenon)
endif()
