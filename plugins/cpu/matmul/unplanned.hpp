// Products that are over sooner than a plan would be.
#pragma once

#include "matmul/product.hpp"

namespace tenon::cpu {

/// Computes it as one update, or returns false if it is too large or needs conversions.
bool multiply_unplanned(Target target, const Product& product);

}  // namespace tenon::cpu
