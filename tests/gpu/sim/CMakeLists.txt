# The simulated GPU. It lies outside the plugin folder, so only a config that names it finds it.
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# What compiles and runs kernels, which the mock libcuda uses too.
add_library(sim_machine STATIC)
tenon_add_unit(sim_machine machine grid.cpp memory.cpp)
tenon_add_unit(sim_machine compiler compiler.cpp OPTIONS -O0)
target_link_libraries(sim_machine PUBLIC tenon_gpu Boost::context ${CMAKE_DL_LIBS})

tenon_add_plugin(tenon_sim)
tenon_add_unit(tenon_sim plugin blas.cpp driver.cpp OPTIONS -O0)
target_link_libraries(tenon_sim PRIVATE sim_machine)
set_target_properties(tenon_sim PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/gpu/plugins)
target_compile_definitions(sim_machine PRIVATE
  HOST_COMPILER="${CMAKE_CXX_COMPILER}" HOST_COMPILER_VERSION="${CMAKE_CXX_COMPILER_VERSION}")
tenon_embed(sim_machine prelude_sources ${CMAKE_CURRENT_SOURCE_DIR}
  ${CMAKE_CURRENT_SOURCE_DIR}/machine.hpp ${CMAKE_CURRENT_SOURCE_DIR}/prelude.cuh)
