tenon_add_tests(compile_tests capture_test.cpp compiled_gradients_test.cpp compilers_test.cpp
  constants_test.cpp formats_test.cpp joins_test.cpp plans_test.cpp training_test.cpp)
tenon_add_tests(transform_tests derivatives_test.cpp recompute_test.cpp vmap_test.cpp)

# The passes are no part of the ABI, so this program holds all of libtenon's code. It has that
# library's soname and exports, and so stands in for it when the CPU plugin is loaded.
find_package(Boost CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
tenon_add_test_program(passes_tests passes_test.cpp schedule_test.cpp)
target_sources(passes_tests PRIVATE $<TARGET_OBJECTS:tenon_sdk>)
get_target_property(libraries tenon_sdk LINK_LIBRARIES)
target_link_libraries(passes_tests PRIVATE ${libraries})
target_include_directories(passes_tests PRIVATE $<TARGET_PROPERTY:tenon_sdk,INCLUDE_DIRECTORIES>)
target_compile_definitions(passes_tests PRIVATE CPU_PLUGIN="$<TARGET_FILE:tenon_cpu>")
target_link_options(passes_tests PRIVATE
  LINKER:--export-dynamic,-soname,$<TARGET_SONAME_FILE_NAME:tenon_sdk>
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/exports.map)
# The loader asks for its origin, which the system knows of a program only if its path needs that.
set_target_properties(passes_tests PROPERTIES BUILD_RPATH $ORIGIN)
add_dependencies(passes_tests tenon_cpu)
tenon_discover_tests(passes_tests)
