target_sources(tenon_cpu PRIVATE
  batches.cpp coefficients.cpp conversion.cpp multiplier.cpp strategy.cpp updates.cpp)

# Tiles of every shape must round alike, so the compiler fuses nothing by itself.
set_source_files_properties(updates.cpp TARGET_DIRECTORY tenon_cpu
  PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
