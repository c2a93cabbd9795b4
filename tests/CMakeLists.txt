find_package(GTest REQUIRED)
find_package(TBB REQUIRED)
include(GoogleTest)

# tenon_add_test_program(NAME SOURCES...). Tests spend their time in the library, so optimising them
# would only slow the build.
function(tenon_add_test_program name)
  add_executable(${name})
  tenon_add_unit(${name} tests ${ARGN} OPTIONS -O0)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# Builds the programs that ctest runs, and the plugins that each of their runtimes opens, but nothing
# that only pytest needs.
add_custom_target(tenon_tests)
add_dependencies(tenon_tests tenon_plugins)

function(tenon_discover_tests name)
  add_dependencies(tenon_tests ${name})
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    # An emulated program cannot start another, as a death test may.
    set(skips PROPERTIES SKIP_REGULAR_EXPRESSION "Exec.format.error")
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 ${skips})
endfunction()

# tenon_add_tests(NAME SOURCES...): one GoogleTest program.
function(tenon_add_tests name)
  tenon_add_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Tenon::tenon)
  tenon_discover_tests(${name})
endfunction()

add_subdirectory(copy)
add_subdirectory(cpu)
add_subdirectory(fftw)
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
