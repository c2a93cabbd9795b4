target_sources(tenon_cpu PRIVATE
  axes.cpp blocks.cpp casts.cpp handler.cpp rows.cpp streaming.cpp tiles.cpp tiling.cpp)

# At -O2, GCC otherwise vectorises only loops whose length it knows.
set_source_files_properties(blocks.cpp TARGET_DIRECTORY tenon_cpu
  PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
