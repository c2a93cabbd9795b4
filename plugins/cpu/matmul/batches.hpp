// Computes a batch of products on the runtime's threads.
#pragma once

#include <cstdint>
#include <span>
#include <tenon/plugin/context.hpp>

#include "engine/epilogue.hpp"
#include "matmul/product.hpp"

namespace tenon::cpu {

/// Computes `product`, which is not empty, at every index of the axes, which start with the
/// innermost. It may rearrange both. The results have the same bits at any thread count.
/// `right` holds the right factor. The caller must still finish the epilogue.
void multiply(Target target, const Context& context, Product& product, std::span<BatchAxis> batch,
              TenonTensor& right, Epilogue& epilogue);

}  // namespace tenon::cpu
