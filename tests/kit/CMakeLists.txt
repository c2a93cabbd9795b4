tenon_add_tests(tenon_kit_tests call_flags_test.cpp check_gradient_test.cpp)

tenon_add_plugin(faulty)
tenon_add_unit(faulty plugin faulty_backend.cpp faulty_compiler.cpp faulty_engine.cpp faulty_ops.cpp
  OPTIONS -O0)
set_target_properties(faulty PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/kit)
