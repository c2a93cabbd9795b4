# It needs nothing of FFTW to build: api.hpp declares the few functions that it calls.
tenon_add_shipped_plugin(fftw)
tenon_add_unit(tenon_fftw plugin api.cpp planner.cpp plugin.cpp transform.cpp)
# The loops that move a block's lines are a few instructions long, so counting would cost as much.
tenon_add_unit(tenon_fftw passes pass.cpp plan.cpp OPTIONS $<$<CONFIG:Release>:-O3>)
