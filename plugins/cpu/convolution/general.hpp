// Convolution and pooling of any dtype and rank, in about as much memory as their operands.
#pragma once

#include <vector>

#include "convolution/views.hpp"
#include "engine/whole_call.hpp"

namespace tenon::cpu {

/// For each spatial axis.
using AllSlides = std::vector<Slide>;

void convolve_by_tiles(const WholeCall& call, const AllSlides& slides);

/// These take one axis at a time, as reductions and sums of views.
void pool_by_axes(const Tensor& x, const Tensor& y, const AllSlides& slides, bool is_max);
void unpool_by_axes(const Tensor& y, const Tensor& x, const Tensor& spread, const AllSlides& slides,
                    bool is_max);

}  // namespace tenon::cpu
