# It replaces the allocation functions, so it is a program of its own.
tenon_add_tests(failure_tests
  failure_injection.cpp failure_ops_test.cpp failure_runtimes_test.cpp failure_sweep.cpp)
target_link_libraries(failure_tests PRIVATE mock_backend ${CMAKE_DL_LIBS})
add_dependencies(failure_tests tenon_fftw tenon_lapack test_good test_waiting)
set_property(SOURCE failure_runtimes_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  GOOD_PLUGIN="$<TARGET_FILE:test_good>" WAITING_PLUGIN_DIR="$<TARGET_FILE_DIR:test_waiting>")
