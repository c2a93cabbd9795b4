// Chooses how to compute a product: which way round, with which tiles, and what to pack.
#pragma once

#include <cstdint>

#include "matmul/product.hpp"
#include "matmul/updates.hpp"

namespace tenon::cpu {

/// How the lines of a factor reach an update.
enum class Packing : std::uint8_t {
  none,         ///< Where they lie.
  along_depth,  ///< Each line is consecutive.
  across,       ///< The lines are adjacent.
  panels,       ///< They are adjacent within panels, each of which is consecutive.
  kept,         ///< As the product's `kept_panels`, which another dtype may have to convert.
};

/// It depends on the product alone, and it fixes the order of every sum.
struct Strategy {
  bool transposed;  ///< All the rest is about the transposed product.
  bool inner;       ///< It uses Updates::inner, and not Updates::outer.
  Packing left;
  Packing right;
  bool buffers_result;
  bool copies_addend;  ///< To where the sums are kept, before they start.
  bool widens;         ///< The right lines reach an update in 16 bits.
  double cycles;       ///< A rough estimate.

  /// Whether everything is read and written where it lies.
  [[nodiscard]] bool is_direct() const {
    return left == Packing::none && right == Packing::none && !buffers_result && !copies_addend;
  }
};

Strategy choose_strategy(const Product& product, const Updates& updates);

/// The product of the transposes, in the other order, into the transposed result.
Product transposed(Product product);

/// Up to this many bytes, a factor stays in the first-level cache whatever its layout.
inline constexpr std::int64_t small_factor = 32 << 10;

}  // namespace tenon::cpu
