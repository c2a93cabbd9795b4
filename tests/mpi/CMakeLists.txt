if(NOT TARGET tenon_mpi)
  return()
endif()

# test_mpi.py starts it under mpirun.
tenon_add_test_program(mpi_host host_test.cpp)
target_link_libraries(mpi_host PRIVATE Tenon::tenon tenon_system_mpi)
add_dependencies(mpi_host tenon_mpi)
