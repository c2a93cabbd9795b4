// Tenon's C++ API for hosts. It is header-only, over the C ABI in <tenon/tenon.h>.
//
// The headers to include are those two, and plugin.hpp, nn.hpp, mpi.hpp, dlpack.hpp and
// check_gradient.hpp. The rest are their parts, and may move. Nothing in `detail` is for users.
#pragma once

#include <tenon/accessor.hpp>
#include <tenon/call.hpp>
#include <tenon/cast.hpp>
#include <tenon/compile.hpp>
#include <tenon/dtype_info.hpp>
#include <tenon/files.hpp>
#include <tenon/gradient.hpp>
#include <tenon/graph.hpp>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/ops/attention.hpp>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/bitwise.hpp>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/convolution.hpp>
#include <tenon/ops/creation.hpp>
#include <tenon/ops/exponential.hpp>
#include <tenon/ops/fourier.hpp>
#include <tenon/ops/indexing.hpp>
#include <tenon/ops/linalg.hpp>
#include <tenon/ops/losses.hpp>
#include <tenon/ops/manipulation.hpp>
#include <tenon/ops/normalization.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/ops/pooling.hpp>
#include <tenon/ops/products.hpp>
#include <tenon/ops/random.hpp>
#include <tenon/ops/reductions.hpp>
#include <tenon/ops/repetition.hpp>
#include <tenon/ops/rounding.hpp>
#include <tenon/ops/scans.hpp>
#include <tenon/ops/sets.hpp>
#include <tenon/ops/sorting.hpp>
#include <tenon/ops/statistics.hpp>
#include <tenon/ops/trigonometric.hpp>
#include <tenon/ops/views.hpp>
#include <tenon/profile.hpp>
#include <tenon/runtime.hpp>
#include <tenon/stream.hpp>
#include <tenon/tensor.hpp>
