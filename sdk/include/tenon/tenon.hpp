// Tenon's C++ API for hosts. It is header-only, over the C ABI in <tenon/tenon.h>.
//
// The headers to include are those two, and plugin.hpp, nn.hpp, mpi.hpp, dlpack.hpp and
// check_gradient.hpp. The rest are their parts, and may move. Nothing in `detail` is for users.
#pragma once

#include <tenon/tenon.h>

#include <tenon/accessor.hpp>
#include <tenon/call.hpp>
#include <tenon/cast.hpp>
#include <tenon/compile.hpp>
#include <tenon/dtype_info.hpp>
#include <tenon/files.hpp>
#include <tenon/gradient.hpp>
#include <tenon/graph.hpp>
#include <tenon/ops.hpp>
#include <tenon/profile.hpp>
#include <tenon/runtime.hpp>
#include <tenon/stream.hpp>
#include <tenon/tensor.hpp>
#include <tenon/transforms.hpp>
