# Only libtenon's coverage is to guide the search, so the targets are not instrumented.
add_library(tenon_fuzz_harness STATIC harness.cpp tensor_files.cpp)
target_compile_options(tenon_fuzz_harness PUBLIC -fno-sanitize=all)
target_link_options(tenon_fuzz_harness PUBLIC -fsanitize=fuzzer)
target_link_libraries(tenon_fuzz_harness PUBLIC tenon_sdk nlohmann_json::nlohmann_json)

add_custom_target(tenon_fuzz_targets)
foreach(target IN ITEMS config einsum gguf graph npy onnx safetensors shards)
  add_executable(fuzz_${target} ${target}.cpp)
  target_link_libraries(fuzz_${target} PRIVATE tenon_fuzz_harness)
  add_dependencies(tenon_fuzz_targets fuzz_${target})
endforeach()
target_sources(fuzz_graph PRIVATE sketch.cpp sketch_mutator.cpp)
# That plugin is instrumented too. It lies apart, so that the other targets' runtimes do not find it.
set_target_properties(tenon_onnx PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(fuzz_onnx tenon_onnx)
