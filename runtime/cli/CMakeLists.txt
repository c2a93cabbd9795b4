find_package(CLI11 REQUIRED)

add_executable(tenon_command)
set_target_properties(tenon_command PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_command PRIVATE
  Tenon::tenon Boost::headers CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
# For core/escape.hpp alone: all else goes through the SDK.
target_include_directories(tenon_command PRIVATE ..)

# The time goes in libtenon, and in the loops over elements of `tenon check`. Optimising the rest
# would only slow the build.
tenon_add_unit(tenon_command commands bench.cpp convert.cpp graph.cpp info.cpp inputs.cpp main.cpp
  op.cpp ops.cpp profiling.cpp progress.cpp run.cpp setting.cpp startup.cpp ../core/escape.cpp
  OPTIONS -O0)
tenon_add_unit(tenon_command checks check/cases.cpp check/check.cpp check/comparison.cpp
  check/batches.cpp check/samples.cpp
  check/copies.cpp check/gradients.cpp check/memory.cpp check/results.cpp check/service.cpp
  check/streams.cpp check/subject.cpp check/table.cpp check/trial.cpp
  OPTIONS -O0)
tenon_add_unit(tenon_command plan_checks check/compilers.cpp check/constants.cpp
  check/functions.cpp check/fusion.cpp check/model.cpp check/programs.cpp check/recipe.cpp
  OPTIONS -O0)
tenon_add_unit(tenon_command elements check/layouts.cpp check/values.cpp
  OPTIONS -O2)
