if(NOT TARGET tenon_mpi)
  return()
endif()

# test_mpi.py starts it under mpirun.
tenon_add_test_program(mpi_host host_test.cpp)
target_link_libraries(mpi_host PRIVATE Tenon::tenon tenon_system_mpi)
add_dependencies(mpi_host tenon_mpi)

# They stand in for MPICH, beside a plugin that is built for Open MPI.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${MPI_C_HEADER_DIR})
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(OPEN_MPI mpi.h TENON_HAS_OPEN_MPI)
if(TENON_HAS_OPEN_MPI)
  add_library(other_mpi MODULE other_mpi.c)
  set_target_properties(other_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  tenon_add_tests(other_mpi_tests other_mpi_test.cpp)
  add_dependencies(other_mpi_tests tenon_mpi other_mpi)
  target_link_libraries(other_mpi_tests PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(other_mpi_tests PRIVATE OTHER_MPI="$<TARGET_FILE:other_mpi>")
endif()
