# Only these two loop over elements. Optimising the others would only slow the build.
set(loops layouts.cpp values.cpp)
set(others cases.cpp check.cpp comparison.cpp copies.cpp gradients.cpp memory.cpp results.cpp
  streams.cpp subject.cpp table.cpp trial.cpp)
target_sources(tenon_command PRIVATE ${loops} ${others})
set_source_files_properties(${loops} TARGET_DIRECTORY tenon_command PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(${others} TARGET_DIRECTORY tenon_command PROPERTIES COMPILE_OPTIONS -O0)
