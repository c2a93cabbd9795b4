add_library(wide_integers MODULE wide_integers.c)
set_target_properties(wide_integers PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tenon_add_tests(lapack_tests host_test.cpp process_test.cpp)
add_dependencies(lapack_tests tenon_lapack wide_integers)
target_link_libraries(lapack_tests PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(lapack_tests PRIVATE WIDE_INTEGERS="$<TARGET_FILE:wide_integers>"
  SYSTEM_LIBRARIES="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
