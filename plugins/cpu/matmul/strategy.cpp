// Chooses how to compute a product, by estimating the cycles that each way would take.
#include "matmul/strategy.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "matmul/conversion.hpp"

namespace tenon::cpu {
namespace {

/// For more rows, converting a kept panel once costs less than widening it for each tile.
constexpr std::int64_t most_widening_rows = 64;

/// A matrix as an update would meet it: with vectors along one axis, one row after another.
struct Access {
  const std::byte* data;
  DType dtype;
  std::int64_t rows;
  std::int64_t row_stride;
  std::int64_t length;
  std::int64_t stride;

  [[nodiscard]] bool is_consecutive() const { return length <= 1 || stride == bytes_of(dtype); }
  [[nodiscard]] bool is_usable(DType working) const {
    return same_bits(dtype, working) && is_consecutive();
  }
  [[nodiscard]] bool is_small() const {
    return std::abs((rows - 1) * row_stride) + std::abs((length - 1) * stride) < small_factor;
  }

  [[nodiscard]] double cycles_to_copy() const {
    double each = 1.5;
    if (row_stride == bytes_of(dtype) && rows >= 4) each = 0.6;
    if (is_consecutive() || stride == 0) each = 0.2;
    return 60 + (each * static_cast<double>(rows) * static_cast<double>(length));
  }
};

Access along_depth(const Factor& factor, std::int64_t lines, std::int64_t depth) {
  return {factor.data, factor.dtype, lines, factor.line_stride, depth, factor.depth_stride};
}

Access across(const Factor& factor, std::int64_t lines, std::int64_t depth) {
  return {factor.data, factor.dtype, depth, factor.depth_stride, lines, factor.line_stride};
}

class Estimator {
 public:
  Estimator(const Product& product, const Updates& updates)
      : product_(product), updates_(updates), working_(working_dtype(product.dtype)) {
    const auto matrix = [&](const auto& block, DType dtype) {
      return Access{block.data,       dtype,           product.rows,
                    block.row_stride, product.columns, block.column_stride};
    };
    const Access result = matrix(product.result, product.result_dtype);
    const Access addend = matrix(product.addend, product.addend_dtype);
    shared_.copies_addend = addend.data != nullptr && !addend.is_usable(working_);
    shared_.buffers_result =
        !result.is_usable(working_) || (shared_.copies_addend && addend.data == result.data);
    if (shared_.copies_addend) shared_.cycles += addend.cycles_to_copy();
    if (shared_.buffers_result) shared_.cycles += result.cycles_to_copy();
  }

  [[nodiscard]] Strategy best() const {
    return std::min(with_outer(), with_inner(),
                    [](const Strategy& a, const Strategy& b) { return a.cycles < b.cycles; });
  }

  [[nodiscard]] Strategy with_outer() const {
    const Product& p = product_;
    Strategy strategy = shared_;
    const auto vectors = static_cast<double>(p.rows) * vectors_in(p.columns);
    // A tile of one vector, or of few rows, loads as much as it multiplies.
    const bool thin = vectors_in(p.columns) == 1 || p.rows < 3;
    strategy.cycles +=
        vectors * (3 + ((thin ? 0.8 : 0.5) * parts() * static_cast<double>(p.depth)));

    const Access right = across(p.right, p.columns, p.depth);
    if (p.paired) {
      strategy.left =
          pack_unless_usable(strategy, across(p.left, p.columns, p.depth), Packing::across);
      strategy.right = pack_unless_usable(strategy, right, Packing::across);
      return strategy;
    }
    // Left elements are read one by one, so any strides do that neither waste nor thrash the cache.
    const Access left = along_depth(p.left, p.rows, p.depth);
    if (!same_bits(left.dtype, working_) || !(std::abs(left.stride) <= 512 || left.is_small())) {
      strategy.left = pack(strategy, left, Packing::along_depth);
    }
    const bool is_reread = p.rows > updates_.tile_rows && !right.is_small();
    strategy.widens = p.rows <= updates_.tile_rows && can_widen() && right.is_consecutive();
    if (!strategy.widens && (is_reread || !right.is_usable(working_))) {
      strategy.right = pack(strategy, right, Packing::panels);
    }
    return strategy;
  }

  /// A dtype that the product would round first cannot be.
  [[nodiscard]] bool can_widen() const {
    const DType own = product_.right.dtype;
    return updates_.widens && !product_.paired &&
           (own == DType::float16 || own == DType::bfloat16) &&
           (product_.dtype == own || product_.dtype == working_);
  }

 private:
  [[nodiscard]] Strategy with_inner() const {
    const Product& p = product_;
    Strategy strategy = shared_;
    strategy.inner = true;
    const double dots = static_cast<double>(p.rows) * static_cast<double>(p.columns);
    strategy.cycles += dots * parts() * ((p.rows < 4 ? 20 : 8) + (0.9 * vectors_in(p.depth)));
    strategy.left =
        pack_unless_usable(strategy, along_depth(p.left, p.paired ? p.columns : p.rows, p.depth),
                           Packing::along_depth);
    const Access right = along_depth(p.right, p.columns, p.depth);
    strategy.widens = can_widen() && right.is_consecutive();
    if (!strategy.widens)
      strategy.right = pack_unless_usable(strategy, right, Packing::along_depth);
    return strategy;
  }

  static Packing pack(Strategy& strategy, const Access& access, Packing packing) {
    strategy.cycles += access.cycles_to_copy();
    return packing;
  }

  Packing pack_unless_usable(Strategy& strategy, const Access& access, Packing packing) const {
    return access.is_usable(working_) ? Packing::none : pack(strategy, access, packing);
  }

  [[nodiscard]] double parts() const { return dtypes::complex.contains(working_) ? 2 : 1; }

  [[nodiscard]] double vectors_in(std::int64_t count) const {
    const auto bytes = static_cast<std::uint64_t>(count) * size_of(working_);
    const std::uint64_t size = updates_.vector_size;
    return static_cast<double>(
        static_cast<std::int64_t>((bytes + size - 1) >> std::countr_zero(size)));
  }

  const Product& product_;
  const Updates& updates_;
  DType working_;
  Strategy shared_{};
};

Strategy cheapest(const Product& product, const Updates& updates) {
  const Strategy straight = Estimator(product, updates).best();
  // A second estimate would take longer than it could save.
  const bool is_cheap = straight.cycles < 200 || (straight.cycles < 4000 && straight.is_direct());
  if (product.paired || is_cheap) return straight;
  Strategy turned = Estimator(transposed(product), updates).best();
  turned.transposed = true;
  return turned.cycles < straight.cycles ? turned : straight;
}

}  // namespace

Product transposed(Product product) {
  std::swap(product.rows, product.columns);
  std::swap(product.left, product.right);
  std::swap(product.result.row_stride, product.result.column_stride);
  std::swap(product.addend.row_stride, product.addend.column_stride);
  return product;
}

Strategy choose_strategy(const Product& product, const Updates& updates) {
  const Strategy usual = cheapest(product, updates);
  const bool adds_as_panels_do = !usual.inner && usual.right == Packing::panels;
  if (!product.prefers_panels || (product.kept_panels == nullptr && adds_as_panels_do))
    return usual;
  const Estimator estimator(product, updates);
  Strategy strategy = estimator.with_outer();
  strategy.right = product.kept_panels != nullptr ? Packing::kept : Packing::panels;
  strategy.widens =
      product.kept_panels != nullptr && estimator.can_widen() && product.rows <= most_widening_rows;
  // Each panel meets all left rows anew, and those a page apart would evict one another.
  if (product.left.line_stride % 4096 == 0) strategy.left = Packing::along_depth;
  // The estimate decides how the depth is sliced, and so the bits.
  strategy.cycles = usual.cycles;
  return strategy;
}

}  // namespace tenon::cpu
