tenon_add_tests(tenon_files_tests api_test.cpp atomic_test.cpp malformed_test.cpp)
