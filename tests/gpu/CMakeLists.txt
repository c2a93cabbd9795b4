add_subdirectory(sim)
add_subdirectory(mocks)

function(add_test_plugin name folder)
  tenon_add_plugin(test_${name} ${name}_plugin.cpp)
  target_compile_options(test_${name} PRIVATE -O0)
  set_target_properties(test_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endfunction()

add_test_plugin(text plugins)
add_test_plugin(probe probe)

add_executable(count_launches count_launches.cpp)
target_compile_options(count_launches PRIVATE -O0)
target_link_libraries(count_launches PRIVATE bench_harness bench_models)
set_target_properties(count_launches PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(CONFIGURE OUTPUT sim.json CONTENT [[
{ "plugin_dirs": ["plugins"], "devices": ["sim:0"], "fallback": "error" }
]])
