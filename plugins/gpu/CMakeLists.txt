# tenon_gpu: the backend and the kernels that all GPU plugins share. It is built only for them.
find_package(Boost 1.74 CONFIG REQUIRED)

# tenon_embed(TARGET FUNCTION ROOT FILES... [ROOT FILES...]...)
#
# Defines tenon::gpu::FUNCTION(), which gives the files' text, named by their paths from their root.
function(tenon_embed target function)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DFUNCTION=${function} "-DPATHS=${ARGN}" -P ${script}
    DEPENDS ${script} "$<FILTER:${ARGN},INCLUDE,[.](cuh|hpp)$>"
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()

add_library(tenon_gpu STATIC EXCLUDE_FROM_ALL)
tenon_add_unit(tenon_gpu backend
  backend/backend.cpp
  backend/gpu.cpp
  backend/index_faults.cpp
  backend/kernel_cache.cpp
  backend/library_checks.cpp
  backend/sources.cpp
  backend/transfers.cpp)
target_include_directories(tenon_gpu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(tenon_gpu PUBLIC Tenon::sdk PRIVATE Boost::headers)

file(GLOB planners RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS kernels/*.cpp)
set(networks ${planners})
list(FILTER networks INCLUDE REGEX "attention|convolution|pooling|rows")
list(REMOVE_ITEM planners ${networks})
tenon_add_unit(tenon_gpu planners ${planners})
tenon_add_unit(tenon_gpu networks ${networks})

file(GLOB_RECURSE device_code CONFIGURE_DEPENDS *.cuh)
set(sdk ${PROJECT_SOURCE_DIR}/sdk/include)
tenon_embed(tenon_gpu embedded_sources
  ${CMAKE_CURRENT_SOURCE_DIR} ${device_code} ${sdk} ${sdk}/tenon/accessor.hpp
  ${sdk}/tenon/encodings.hpp)
