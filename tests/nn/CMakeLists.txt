tenon_add_tests(nn_tests checkpoints_test.cpp modules_test.cpp optimizers_test.cpp
  tuning_test.cpp)
target_compile_definitions(nn_tests PRIVATE
  CHECKPOINT_VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/checkpoint_version_1.safetensors")
target_link_libraries(nn_tests PRIVATE mock_backend)

tenon_add_test_program(nn_trace trace.cpp)
target_link_libraries(nn_trace PRIVATE Tenon::tenon)
