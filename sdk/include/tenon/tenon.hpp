// Tenon's C++ API for hosts. It is header-only, over the C ABI in <tenon/tenon.h>.
#pragma once

#include <tenon/accessor.hpp>
#include <tenon/call.hpp>
#include <tenon/cast.hpp>
#include <tenon/files.hpp>
#include <tenon/gradient.hpp>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/manipulation.hpp>
#include <tenon/ops/reductions.hpp>
#include <tenon/ops/views.hpp>
#include <tenon/runtime.hpp>
#include <tenon/stream.hpp>
#include <tenon/tensor.hpp>
