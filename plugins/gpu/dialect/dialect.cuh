// All that every kernel sees without an #include.
#pragma once

#include <tenon/accessor.hpp>

#include "dialect/base.cuh"
#include "dialect/math.cuh"
#include "dialect/numbers.cuh"
#include "dialect/threads.cuh"
