# Only Highway's headers are used. Its library holds process-wide dispatch state, and that of
# version 1.0.3 spends milliseconds calibrating a timer when it is loaded.
target_include_directories(tenon_cpu SYSTEM PRIVATE
  $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_sources(tenon_cpu PRIVATE target.cpp)
