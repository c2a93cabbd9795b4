tenon_add_tests(tenon_files_tests api_test.cpp atomic_test.cpp gguf_test.cpp graph_test.cpp
  malformed_test.cpp named_tensors_test.cpp range_test.cpp ties_test.cpp)
target_link_libraries(tenon_files_tests PRIVATE mock_backend)
