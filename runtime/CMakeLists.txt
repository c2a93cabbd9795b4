add_library(tenon_sdk SHARED)
add_library(Tenon::sdk ALIAS tenon_sdk)
set_target_properties(tenon_sdk PROPERTIES
  OUTPUT_NAME tenon
  EXPORT_NAME sdk
  VERSION ${PROJECT_VERSION}
  SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(tenon_sdk PUBLIC cxx_std_20)
target_compile_definitions(tenon_sdk PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# Only sdk/include is public, so a plugin cannot include the runtime's own headers.
target_include_directories(tenon_sdk
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sdk/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_sdk PRIVATE fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# It is never unmapped, because plugins' threads and its own fork handlers outlive any dlclose.
target_link_options(tenon_sdk PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic-functions
  LINKER:-z,nodelete)

# What hosts link: the library, and in a build tree the CPU plugin that they need to run.
add_library(tenon INTERFACE)
add_library(Tenon::tenon ALIAS tenon)
target_link_libraries(tenon INTERFACE tenon_sdk)
add_dependencies(tenon tenon_cpu)

add_subdirectory(io)
add_subdirectory(cli)
