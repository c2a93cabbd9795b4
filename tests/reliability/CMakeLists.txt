# It replaces the allocation functions, so it is a program of its own.
tenon_add_tests(failure_tests
  failure_injection.cpp failure_ops_test.cpp failure_runtimes_test.cpp failure_sweep.cpp)
target_link_libraries(failure_tests PRIVATE mock_backend ${CMAKE_DL_LIBS})
add_dependencies(failure_tests tenon_fftw tenon_lapack test_good test_waiting)
target_compile_definitions(failure_tests PRIVATE
  GOOD_PLUGIN="$<TARGET_FILE:test_good>" WAITING_PLUGIN_DIR="$<TARGET_FILE_DIR:test_waiting>")

# The preset `threads` builds this program alone, and runs it under ThreadSanitizer.
tenon_add_tests(threads_tests threads.cpp threads_gradients_test.cpp threads_kernels_test.cpp
  threads_state_test.cpp)
target_link_libraries(threads_tests PRIVATE
  mock_backend nlohmann_json::nlohmann_json TBB::tbb ${CMAKE_DL_LIBS})

tenon_add_plugin(threads_device threads_device.cpp)
target_include_directories(threads_device PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(threads_device PRIVATE mock_backend)
target_compile_options(threads_device PRIVATE -O0)
set_target_properties(threads_device PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)

add_dependencies(threads_tests tenon_fftw tenon_lapack test_good threads_device)
target_compile_definitions(threads_tests PRIVATE
  OP_PLUGIN="$<TARGET_FILE:test_good>" DEVICE_PLUGINS="$<TARGET_FILE_DIR:threads_device>")

tenon_add_tests(soak_tests limits_test.cpp runtimes_test.cpp soak_test.cpp)
target_link_libraries(soak_tests PRIVATE TBB::tbb)
add_dependencies(soak_tests tenon_fftw tenon_lapack)

add_executable(unloading_host unloading_host.c)
target_include_directories(unloading_host PRIVATE ${PROJECT_SOURCE_DIR}/sdk/include)
target_compile_definitions(unloading_host PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(unloading_host PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(unloading_host PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(unloading_host tenon_cpu tenon_fftw tenon_lapack)
add_dependencies(tenon_tests unloading_host)
add_test(NAME Unloading.LeavesAHostThatEndsCleanly COMMAND unloading_host $<TARGET_FILE:tenon_sdk>)
set_tests_properties(Unloading.LeavesAHostThatEndsCleanly PROPERTIES FAIL_REGULAR_EXPRESSION .)
