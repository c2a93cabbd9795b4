tenon_add_tests(cpu_tests
  accuracy_test.cpp
  arithmetic_test.cpp
  attention_test.cpp
  backend_test.cpp
  convolution_test.cpp
  elementwise_test.cpp
  expression_test.cpp
  reductions_test.cpp
  threads_test.cpp)

# What no public call can reach: programs with several outputs, and another machine's cgroups.
tenon_add_tests(cpu_internal_tests cgroups_test.cpp program_test.cpp)
target_sources(cpu_internal_tests PRIVATE $<TARGET_OBJECTS:tenon_cpu>)
target_link_libraries(cpu_internal_tests PRIVATE TBB::tbb)
target_include_directories(cpu_internal_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins/cpu)
