add_subdirectory(mocks)
add_subdirectory(sim)

tenon_add_plugin(test_text text_plugin.cpp)
target_compile_options(test_text PRIVATE -O0)
set_target_properties(test_text PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)

file(CONFIGURE OUTPUT sim.json CONTENT [[
{ "plugin_dirs": ["plugins"], "devices": ["sim:0"], "fallback": "error" }
]])
