# How Tenon's own sources are compiled. It is not installed.

option(TENON_UNITY_BUILD "Compile related sources as one unit, in about a third of the time" ON)

# tenon_add_unit(TARGET NAME SOURCES... [OPTIONS FLAGS...])
#
# Adds sources that are compiled together, so that the headers and templates that they share are
# compiled once. Their private names must differ. CMake's own unity build can give a unit no flags,
# and names its sources by absolute paths, which would keep clones from sharing ccache's results.
function(tenon_add_unit target name)
  cmake_parse_arguments(PARSE_ARGV 2 unit "" "" OPTIONS)
  set(sources ${unit_UNPARSED_ARGUMENTS})
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  if(TENON_UNITY_BUILD)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/units/${target})
    set(text "")
    foreach(source IN LISTS sources)
      cmake_path(NORMAL_PATH source)
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${Tenon_SOURCE_DIR})
      string(APPEND text "#include \"${source}\"\n")
    endforeach()
    file(CONFIGURE OUTPUT ${folder}/${name}.cpp CONTENT "${text}")
    set(sources ${folder}/${name}.cpp)
    # GCC warns of a class with a member from an unnamed namespace, unless it is in the main file.
    list(APPEND unit_OPTIONS -iquote${Tenon_SOURCE_DIR} $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  target_sources(${target} PRIVATE ${sources})
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target}
    APPEND PROPERTY COMPILE_OPTIONS ${unit_OPTIONS})
endfunction()
