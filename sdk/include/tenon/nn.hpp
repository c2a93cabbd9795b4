// Neural networks: modules with named parameters, layers, optimizers and checkpoints.
#pragma once

#include <tenon/nn/checkpoint.hpp>
#include <tenon/nn/clipping.hpp>
#include <tenon/nn/layers.hpp>
#include <tenon/nn/module.hpp>
#include <tenon/nn/optimizers.hpp>
#include <tenon/ops/losses.hpp>
#include <tenon/ops/pooling.hpp>
#include <tenon/tenon.hpp>
