find_package(GTest REQUIRED)
include(GoogleTest)
set(CMAKE_PCH_WARN_INVALID OFF)

# Tests spend their time in the library, so optimising them would only slow the build.
function(tenon_add_test_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# One precompiled header serves every test program. It holds none of Tenon's own headers, so that
# editing one rebuilds only the tests that include it. Its owner is a program as well, because the
# flags must match.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
tenon_add_test_program(tenon_test_headers EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_precompile_headers(tenon_test_headers PRIVATE
  <gtest/gtest.h> <algorithm> <array> <cmath> <complex> <filesystem> <fstream> <functional>
  <optional> <random> <span> <thread>)

# tenon_add_tests(NAME SOURCES...): one GoogleTest program.
function(tenon_add_tests name)
  tenon_add_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Tenon::tenon)
  # For a source with flags of its own, GCC reads the headers as text. Clang would fail.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(${name} REUSE_FROM tenon_test_headers)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

add_subdirectory(copy)
add_subdirectory(cpu)
add_subdirectory(files)
add_subdirectory(gpu)
add_subdirectory(graph)
add_subdirectory(kit)
add_subdirectory(lapack)
add_subdirectory(mpi)
add_subdirectory(nn)
add_subdirectory(reliability)
add_subdirectory(runtime)
add_subdirectory(sdk)
