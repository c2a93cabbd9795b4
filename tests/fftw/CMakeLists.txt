# test_fftw.py loads it.
add_library(other_fftw MODULE other_fftw.c)
set_target_properties(other_fftw PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
