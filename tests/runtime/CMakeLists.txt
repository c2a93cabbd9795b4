add_library(mock_backend OBJECT ../support/mock_backend.cpp)
target_include_directories(mock_backend PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(mock_backend PRIVATE Tenon::sdk)
target_compile_options(mock_backend PRIVATE -O0)

tenon_add_tests(runtime_tests c_abi_test.cpp config_test.cpp loader_test.cpp memory_test.cpp
  process_test.cpp profile_test.cpp routing_test.cpp sharing_test.cpp tensor_test.cpp
  types_test.cpp views_test.cpp young_backends_test.cpp)
target_link_libraries(runtime_tests PRIVATE mock_backend nlohmann_json::nlohmann_json)

# add_variant(NAME DEFINITIONS...)
function(add_variant name)
  tenon_add_plugin(test_${name} plugins/variants.c)
  target_compile_definitions(test_${name} PRIVATE NAME="${name}" ${ARGN})
  set_target_properties(test_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
  add_dependencies(runtime_tests test_${name})
endfunction()

add_variant(good)
add_variant(failing FAILURE=TENON_ERROR_PLUGIN)
add_variant(absent FAILURE=TENON_ERROR_UNAVAILABLE)
add_variant(future ABI_VERSION=1000)
add_variant(foreign FOREIGN)
add_variant(unresolved UNRESOLVED)
add_variant(cpu FAILURE=TENON_ERROR_PLUGIN)

# All their text ends in escape codes.
add_variant(loud ESCAPES)
add_variant(loud_failure ESCAPES FAILURE=TENON_ERROR_PLUGIN)
set_target_properties(test_loud test_loud_failure PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/escapes)

# It waits until its device is wanted, and has a folder to itself.
add_variant(waiting DEVICE_TYPE="waiting")
set_target_properties(test_waiting PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/waiting)

tenon_add_plugin(test_sharing plugins/sharing.c)
set_target_properties(test_sharing PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
add_dependencies(runtime_tests test_sharing)
