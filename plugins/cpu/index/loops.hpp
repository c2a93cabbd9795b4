// The inner loops of gathers and scatters.
#pragma once

#include "index/walk.hpp"

namespace tenon::cpu {

IndexLoop gather_loop(DType dtype);
IndexLoop scatter_loop(DType dtype);
IndexLoop scatter_add_loop(DType dtype);

}  // namespace tenon::cpu
