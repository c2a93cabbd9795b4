tenon_add_tests(copy_tests casts_test.cpp large_test.cpp layouts_test.cpp reference.cpp)
