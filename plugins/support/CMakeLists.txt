# Builds every shipped plugin that this machine has the headers for.
add_custom_target(tenon_plugins)

# tenon_note_omission(TEXT...): what this build leaves out, and what would bring it. An installation
# says so again.
function(tenon_note_omission)
  string(JOIN "" text "Tenon leaves out " ${ARGN})
  message(STATUS ${text})
  set_property(GLOBAL APPEND PROPERTY TENON_OMISSIONS ${text})
endfunction()

# tenon_add_shipped_plugin(NAME [SOURCES...]): the plugin tenon_NAME, which lies beside libtenon and
# is installed with it. It may include support/.
function(tenon_add_shipped_plugin name)
  set(target tenon_${name})
  tenon_add_plugin(${target} ${ARGN})
  target_include_directories(${target} PRIVATE
    ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(${target} PRIVATE TENON_VERSION="${PROJECT_VERSION}")
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_OUTPUT_DIRECTORY})
  add_dependencies(tenon_plugins ${target})
  set_property(GLOBAL APPEND PROPERTY TENON_SHIPPED_PLUGINS ${target})
endfunction()
