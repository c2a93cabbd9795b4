find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  tenon_note_omission("the plugin mpi. It needs an MPI library's headers, such as those of "
    "Debian's libopenmpi-dev.")
  return()
endif()

# MPI's C interface, for C++ sources. The tests and the benchmarks use it too.
add_library(tenon_system_mpi INTERFACE)
target_link_libraries(tenon_system_mpi INTERFACE MPI::MPI_C)
set(without_bindings MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
target_compile_definitions(tenon_system_mpi INTERFACE ${without_bindings})

# Only the bridge links MPI. It lies outside the plugin folder, and is opened on first use.
add_library(tenon_mpi_bridge MODULE bridge/fold.cpp)
tenon_add_unit(tenon_mpi_bridge bridge
  bridge/channel.cpp bridge/process.cpp bridge/transfers.cpp bridge/verdict.cpp)
target_include_directories(tenon_mpi_bridge PRIVATE . ..)
target_link_libraries(tenon_mpi_bridge PRIVATE Tenon::sdk tenon_system_mpi ${CMAKE_DL_LIBS})
set_target_properties(tenon_mpi_bridge PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_OUTPUT_DIRECTORY}/..
  INSTALL_RPATH "$ORIGIN/.."
  INSTALL_RPATH_USE_LINK_PATH ON)
# Its loops are vectorised.
set_property(SOURCE bridge/fold.cpp PROPERTY COMPILE_OPTIONS
  -fno-trapping-math $<$<CONFIG:Release>:-O3>)
if(TENON_INSTALL)
  install(TARGETS tenon_mpi_bridge LIBRARY DESTINATION lib/tenon)
endif()

tenon_add_shipped_plugin(mpi)
tenon_add_unit(tenon_mpi plugin collective.cpp environment.cpp gradients.cpp plugin.cpp world.cpp)
target_include_directories(tenon_mpi SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS})
target_compile_definitions(tenon_mpi PRIVATE
  ${without_bindings} TENON_MPI_BRIDGE="$<TARGET_FILE_NAME:tenon_mpi_bridge>")
add_dependencies(tenon_mpi tenon_mpi_bridge)
