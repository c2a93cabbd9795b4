// Tenon's C++ API for plugins: the hosts' API, and the means to register ops and kernels.
#pragma once

#include <cmath>
#include <tenon/plugin/arguments.hpp>
#include <tenon/plugin/context.hpp>
#include <tenon/plugin/op.hpp>
#include <tenon/plugin/registry.hpp>
#include <tenon/plugin/shapes.hpp>
#include <tenon/tenon.hpp>
