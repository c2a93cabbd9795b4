// Packs a product's right factor once, if it is frozen.
#pragma once

#include <tenon/plugin/context.hpp>

#include "matmul/product.hpp"

namespace tenon::cpu {

/// Sets `prefers_panels` and `kept_panels`, where they pay. `right` holds the right factor.
///
/// A panel has a tile's columns at every depth, in the factor's own dtype, and follows the one
/// before it. So one copy serves any rows, threads and slices of the depth.
void keep_panels(Target target, const Context& context, TenonTensor& right, Product& product);

}  // namespace tenon::cpu
