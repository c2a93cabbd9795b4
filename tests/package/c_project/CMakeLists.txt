# A project that never enables C++, with an installed Tenon.
cmake_minimum_required(VERSION 3.25)
project(CProject LANGUAGES C)

find_package(Tenon 0.1 REQUIRED)
if(NOT EXISTS ${Tenon_PLUGIN_DIR}/libtenon_cpu.so)
  message(FATAL_ERROR "Tenon_PLUGIN_DIR is ${Tenon_PLUGIN_DIR}")
endif()

add_executable(c_host ${HOST_SOURCE})
target_link_libraries(c_host PRIVATE Tenon::tenon)
tenon_add_plugin(c_plugin ${PLUGIN_SOURCE})
