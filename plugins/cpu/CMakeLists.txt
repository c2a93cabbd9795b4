find_package(TBB REQUIRED)
find_package(hwy 1.0 REQUIRED)

tenon_add_plugin(tenon_cpu)
set_target_properties(tenon_cpu PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${TENON_PLUGIN_SUBDIRECTORY})
target_include_directories(tenon_cpu PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_cpu PRIVATE TBB::tbb)

add_subdirectory(copy)
add_subdirectory(vector)
