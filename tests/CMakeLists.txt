find_package(GTest REQUIRED)
include(GoogleTest)

# tenon_add_tests(NAME SOURCES...): one GoogleTest program.
function(tenon_add_tests name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE Tenon::tenon GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(copy)
add_subdirectory(cpu)
add_subdirectory(files)
add_subdirectory(runtime)
