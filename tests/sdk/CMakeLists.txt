find_path(DLPACK_INCLUDE_DIRECTORY dlpack/dlpack.h REQUIRED)

tenon_add_tests(sdk_tests additions_test.cpp array_api_test.cpp dlpack_test.cpp fourier_test.cpp
  gradient_test.cpp index_test.cpp linalg_test.cpp normalization_test.cpp ops_test.cpp
  parameters_test.cpp registration_test.cpp saved_test.cpp)
target_include_directories(sdk_tests SYSTEM PRIVATE ${DLPACK_INCLUDE_DIRECTORY})
target_link_libraries(sdk_tests PRIVATE mock_backend)
add_dependencies(sdk_tests tenon_fftw tenon_lapack)
