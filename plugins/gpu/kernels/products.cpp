// Describes a call of matmul, and plans its kernels.
#include "kernels/products.hpp"

#include <bit>
#include <tenon/cast.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/plugin/attributes.hpp>
#include <utility>

#include "kernels/epilogue.hpp"

namespace tenon::gpu {
namespace {

using Axis = Multiplication::Axis;

constexpr const char* products_header = "products.cuh";

Coefficient coefficient(const TenonValue& value, DType dtype) {
  Coefficient number{};
  if (value.kind == TENON_KIND_COMPLEX) {
    number = {value.as.parts[0], value.as.parts[1], 0};
  } else if (value.kind == TENON_KIND_REAL) {
    number = {value.as.real, 0, static_cast<uint64>(cast<int64>(value.as.real))};
  } else if (value.kind == TENON_KIND_UNSIGNED) {
    number = {static_cast<double>(value.as.natural), 0, value.as.natural};
  } else {
    number = {static_cast<double>(value.as.integer), 0, static_cast<uint64>(value.as.integer)};
  }
  if (dtype == DType::bool_) number.real = number.real != 0 ? 1 : 0;
  return number;
}

/// The same product as result^T = right^T @ left^T.
void transpose(Multiplication& product) {
  const auto exchanged = [](Axis axis) {
    std::swap(axis.strides[Product::of_left], axis.strides[Product::of_right]);
    return axis;
  };
  std::swap(product.left, product.right);
  product.rows = exchanged(std::exchange(product.columns, exchanged(product.rows)));
  Axes<4> batch;
  for (const Axis& axis : product.batch.axes()) batch.add(axis.size, exchanged(axis).strides);
  product.batch = batch;
}

/// Matrices that share their right factor, and whose rows continue one another, are one matrix.
void stack_rows(Multiplication& product) {
  Axes<4> rest;
  for (const Axis& axis : product.batch.axes()) {
    Axes<4> stacked;
    stacked.add(product.rows.size, product.rows.strides);
    stacked.add(axis.size, axis.strides);
    if (axis.strides[Product::of_right] == 0 && stacked.axes().size() == 1) {
      product.rows = stacked.axes()[0];
    } else {
      rest.add(axis.size, axis.strides);
    }
  }
  product.batch = rest;
}

Multiplication multiplication_of(const WholeCall& call) {
  const Tensor result = call.output();
  const DType dtype = result.dtype();
  const Tensor x1 = in_dtype(call.input(0), dtype);
  const Tensor x2 = in_dtype(call.input(1), dtype);
  const Coefficient beta = coefficient(attribute_of(*call.raw(), "beta"), dtype);
  const Tensor addend =
      beta.real == 0 && beta.imag == 0 ? Tensor() : in_dtype(call.input(2), dtype);
  const bool is_complex = dtypes::complex.contains(dtype);
  // A vector gives the result no axis.
  const int column_axes = x2.ndim() > 1 ? 1 : 0;
  const int matrix_axes = column_axes + (x1.ndim() > 1 ? 1 : 0);
  const auto axis_of = [&](int axis, int64 left, int64 right) {
    return Axis{result.size(-axis),
                {left, right, trailing_stride(result, axis), trailing_stride(addend, axis)}};
  };

  Multiplication product{
      .left = {x1, trailing_stride(x1, 1), is_complex && call.attribute<bool>("conjugate_x1")},
      .right = {x2, trailing_stride(x2, 1 + column_axes),
                is_complex && call.attribute<bool>("conjugate_x2")},
      .addend = addend,
      .alpha = coefficient(attribute_of(*call.raw(), "alpha"), dtype),
      .beta = beta,
      .depth = x1.size(-1),
      .rows = x1.ndim() > 1 ? axis_of(matrix_axes, trailing_stride(x1, 2), 0) : Axis{1, {}},
      .columns = x2.ndim() > 1 ? axis_of(1, 0, trailing_stride(x2, 1)) : Axis{1, {}},
      .batch = {}};
  for (int i = 1; i <= result.ndim() - matrix_axes; ++i) {
    const Axis axis =
        axis_of(matrix_axes + i, trailing_stride(x1, 2 + i), trailing_stride(x2, 2 + i));
    product.batch.add(axis.size, axis.strides);
  }

  stack_rows(product);
  transpose(product);
  stack_rows(product);
  const auto distance = [](const Axis& axis) {
    return axis.size == 1 ? INT64_MAX : std::abs(axis.strides[Product::of_result]);
  };
  if (distance(product.rows) <= distance(product.columns)) transpose(product);
  return product;
}

/// Launches the kernels of one product.
class Multiplier {
 public:
  Multiplier(const WholeCall& call, const Multiplication& product)
      : call_(call),
        product_(product),
        multiprocessors_(call.properties().multiprocessors),
        dtype_(wrapping_dtype(call.output().dtype())) {
    elements_.add(product.columns.size, product.columns.strides);
    elements_.add(product.rows.size, product.rows.strides);
    for (const Axis& axis : product.batch.axes()) elements_.add(axis.size, axis.strides);
  }

  void run() const {
    // A tile computes some 16 times as fast, so it pays even where most of it is empty.
    const bool fills_tiles =
        16 * elements_.count() >= tile_count(small_tile) * small_tile * small_tile;
    const Product parameters = fills_tiles && product_.depth > 0 ? run_tiles() : run_lines();
    if (parameters.parts.value > 1)
      launch_lines(parameters, group_for(parameters.parts.value), true);
  }

 private:
  [[nodiscard]] int64 sum_bytes() const { return std::max<int64>(bytes_of(dtype_), 4); }

  [[nodiscard]] int64 tile_count(int64 side) const {
    return divide_up(product_.rows.size, side) * divide_up(product_.columns.size, side) *
           product_.batch.count();
  }

  /// Cuts the inner axis into at most `wanted` parts, each a multiple of `unit` long.
  [[nodiscard]] Product cut(int64 wanted, int64 unit) const {
    const int64 units = std::max<int64>(divide_up(product_.depth, unit), 1);
    const int64 part_units = divide_up(units, std::max<int64>(wanted, 1));
    const int64 parts = divide_up(units, part_units);
    const auto scratch_bytes = static_cast<std::size_t>(elements_.count() * parts * sum_bytes());
    return {.left = address_of(product_.left.tensor),
            .right = address_of(product_.right.tensor),
            .result = address_of(call_.output()),
            .addend = address_of(product_.addend),
            .alpha = product_.alpha,
            .beta = product_.beta,
            .conjugate_left = product_.left.conjugate ? 1 : 0,
            .conjugate_right = product_.right.conjugate ? 1 : 0,
            .depth = product_.depth,
            .left_step = product_.left.step,
            .right_step = product_.right.step,
            .parts = divisor<int64>(parts),
            .part_depth = part_units * unit,
            .partial_sums = parts > 1 ? call_.scratch<char>(scratch_bytes) : nullptr};
  }

  [[nodiscard]] Product run_tiles() const {
    const Axis& rows = product_.rows;
    const Axis& columns = product_.columns;
    const bool is_large = sum_bytes() == 4 && std::min(rows.size, columns.size) > small_tile &&
                          tile_count(large_tile) >= multiprocessors_;
    const int64 side = is_large ? large_tile : small_tile;
    const auto offsets = [](const Axis& axis) {
      return std::bit_cast<Offsets<4, int64>>(axis.strides);
    };
    const Product product = cut(2 * multiprocessors_ / tile_count(side), 256);
    const TiledProduct tiled{.product = product,
                             .rows = rows.size,
                             .columns = columns.size,
                             .row_strides = offsets(rows),
                             .column_strides = offsets(columns),
                             .row_tiles = divisor<int64>(divide_up(rows.size, side)),
                             .column_tiles = divisor<int64>(divide_up(columns.size, side)),
                             .tile_count = tile_count(side) * product.parts.value,
                             .batch = product_.batch.strides<int64>()};
    run_with_epilogue(call_, {products_header, "multiply_tiles", {dtype_, side / product_side}},
                      {tiled.tile_count, product_threads}, parameter_bytes(tiled),
                      product.parts.value == 1);
    return product;
  }

  /// The threads that share a sum of contiguous terms, so that each has at least eight.
  static int64 group_for(int64 terms) {
    const int64 most = std::clamp<int64>(terms / 8, 1, product_threads);
    return static_cast<int64>(std::bit_floor(static_cast<uint64>(most)));
  }

  [[nodiscard]] Product run_lines() const {
    // Neighbouring threads read neighbouring elements of the right factor, which is the larger but
    // for a few columns: along the inner axis if they share a sum, and else along a row.
    const bool is_wide =
        product_.columns.size >= 8 &&
        std::abs(product_.columns.strides[Product::of_right]) < std::abs(product_.right.step);
    const int64 group = is_wide ? 1 : group_for(product_.depth);
    const int64 resident_threads = 8 * product_threads * multiprocessors_;
    const Product product = cut(resident_threads / (elements_.count() * group), 32 * group);
    launch_lines(product, group, false);
    return product;
  }

  void launch_lines(const Product& product, int64 group, bool of_parts) const {
    const int64 sums = elements_.count() * (of_parts ? 1 : product.parts.value);
    const DotProducts dots{.product = product,
                           .count = divisor<int64>(elements_.count()),
                           .group_bits = std::countr_zero(static_cast<uint64>(group)),
                           .elements = elements_.strides<int64>()};
    run_with_epilogue(call_, {products_header, "multiply_lines", {dtype_, of_parts ? 1 : 0}},
                      {divide_up(sums * group, product_threads), product_threads},
                      parameter_bytes(dots), of_parts || product.parts.value == 1);
  }

  const WholeCall& call_;
  const Multiplication& product_;
  int64 multiprocessors_;
  DType dtype_;
  /// The result's, in the order in which partial sums are kept.
  Axes<4> elements_;
};

void matmul(const WholeCall& call) {
  const Multiplication product = multiplication_of(call);
  if (!multiply_in_blas(call, product)) Multiplier(call, product).run();
}

}  // namespace

void register_products(const Registration& registration) {
  constexpr std::uint32_t addend = 1 << 2;
  registration.kernel("matmul", whole_call<matmul>,
                      {.in_place_inputs = addend, .takes_epilogue = true});
}

}  // namespace tenon::gpu
