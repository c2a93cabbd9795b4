// The records of matmul, and of the contractions that are defined through it.
#include <cmath>
#include <tenon/ops/products.hpp>
#include <tenon/ops/views.hpp>
#include <utility>

#include "core/layout.hpp"
#include "ops/products/einsum.hpp"
#include "ops/products/terms.hpp"
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

/// All but the last `count` sizes.
Shape leading(const Shape& shape, std::size_t count) {
  return std::span(shape.data(), shape.size() - std::min(count, shape.size()));
}

/// A coefficient never changes the result's dtype, so it must be a number of that kind.
void check_coefficient(const char* name, const Scalar& number, DType dtype) {
  const TenonValue& value = number.raw();
  if (value.kind == TENON_KIND_COMPLEX && !is_complex(dtype)) {
    fail(ErrorCode::dtype, "{} is complex, but the product is {}; convert an operand with astype",
         name, dtype);
  }
  if (value.kind == TENON_KIND_REAL && !dtypes::inexact.contains(dtype) &&
      !(std::abs(value.as.real) < 0x1p63 && std::trunc(value.as.real) == value.as.real)) {
    fail(ErrorCode::dtype, "{} is {}, but the product is {}; convert an operand with astype", name,
         value.as.real, dtype);
  }
}

/// The shape of x1 @ x2. Small products spend much of their time here, so it copies no shapes.
void find_product_shape(const Tensor& x1, const Tensor& x2, Shape& shape) {
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::shape, "cannot multiply {} by {}: {}", x1.shape(), x2.shape(), reason);
  };
  const auto a = core::shape_of(*x1.raw());
  const auto b = core::shape_of(*x2.raw());
  if (a.empty() || b.empty()) refuse("each needs an axis; scale with multiply");
  const std::int64_t inner = b.size() > 1 ? b[b.size() - 2] : b[0];
  if (a.back() != inner) refuse(core::text("the inner sizes {} and {} differ", a.back(), inner));
  try {
    if (a.size() > 2 || b.size() > 2) shape = broadcast_shapes(leading(a, 2), leading(b, 2));
  } catch (const Error& error) {
    refuse(error.what());
  }
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
}

TensorSpec matmul_spec(const Tensor& x1, const Tensor& x2, const Tensor& addend,
                       const Scalar& alpha, const Scalar& beta) {
  TensorSpec result{.shape = {}, .dtype = std::max(x1.dtype(), x2.dtype())};
  find_product_shape(x1, x2, result.shape);
  if (addend.defined()) {
    const Shape shape = addend.shape();
    const auto fits = [](std::int64_t size, std::int64_t full) {
      return size == 1 || size == full;
    };
    if (shape.size() > result.shape.size() ||
        !std::equal(shape.begin(), shape.end(), result.shape.end() - shape.size(), fits)) {
      fail(ErrorCode::shape, "cannot broadcast the addend {} to the product's shape {}", shape,
           result.shape);
    }
    result.dtype = std::max(result.dtype, addend.dtype());
  }
  // Starting from the highest dtype makes the result independent of the inputs' order.
  for (const Tensor* x : {&x1, &x2, &addend}) {
    if (x->defined() && x->dtype() != result.dtype)
      result.dtype = result_type(result.dtype, x->dtype());
  }
  check_coefficient("alpha", alpha, result.dtype);
  check_coefficient("beta", beta, result.dtype);
  return result;
}

std::complex<double> as_complex(const Scalar& number) {
  const TenonValue& value = number.raw();
  switch (value.kind) {
    case TENON_KIND_COMPLEX: return {value.as.parts[0], value.as.parts[1]};
    case TENON_KIND_REAL: return value.as.real;
    case TENON_KIND_UNSIGNED: return static_cast<double>(value.as.natural);
    default: return static_cast<double>(value.as.integer);
  }
}

Scalar conjugate_of(const Scalar& number) {
  return number.raw().kind == TENON_KIND_COMPLEX ? std::conj(as_complex(number)) : number;
}

/// The labels of the axes of a product's tensors. Those of the batch count down to 1.
struct ProductLabels {
  ProductLabels(std::size_t rank1, std::size_t rank2) {
    constexpr std::int64_t row = -1;
    constexpr std::int64_t column = -2;
    constexpr std::int64_t inner = -3;
    for (std::size_t rank = std::max(rank1, rank2); rank > 2; --rank) {
      const auto label = static_cast<std::int64_t>(rank - 2);
      if (rank <= rank1) x1.push_back(label);
      if (rank <= rank2) x2.push_back(label);
      result.push_back(label);
    }
    if (rank1 > 1) x1.push_back(row);
    x1.push_back(inner);
    x2.push_back(inner);
    if (rank2 > 1) x2.push_back(column);
    if (rank1 > 1) result.push_back(row);
    if (rank2 > 1) result.push_back(column);
  }

  Labels x1;
  Labels x2;
  Labels result;
};

/// The gradient of a factor with these labels and sizes. Axes along which it was broadcast join the
/// inner one, so that a weight's gradient is one product, and not a stack of them to add up.
Tensor factor_gradient(const Term& a, const Term& b, const Labels& labels, const Shape& shape,
                       const MatmulOptions& options) {
  Labels kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) kept.push_back(labels[axis]);
  }
  return contract(a, b, std::as_const(kept), options).arranged(labels);
}

Tensor x1_gradient(const Tensor& grad, const TensorSpec& x1, const Tensor& x2, const Scalar& alpha,
                   const Scalar& /*beta*/, bool conjugate_x1, bool conjugate_x2) {
  const ProductLabels labels(x1.shape.size(), x2.shape().size());
  return factor_gradient(squeezed(grad, labels.result), squeezed(x2, labels.x2), labels.x1,
                         x1.shape,
                         {.alpha = conjugate_x1 ? alpha : conjugate_of(alpha),
                          .conjugate_x1 = conjugate_x1,
                          .conjugate_x2 = conjugate_x1 == conjugate_x2});
}

Tensor x2_gradient(const Tensor& grad, const Tensor& x1, const TensorSpec& x2, const Scalar& alpha,
                   const Scalar& /*beta*/, bool conjugate_x1, bool conjugate_x2) {
  const ProductLabels labels(x1.shape().size(), x2.shape.size());
  return factor_gradient(squeezed(x1, labels.x1), squeezed(grad, labels.result), labels.x2,
                         x2.shape,
                         {.alpha = conjugate_x2 ? alpha : conjugate_of(alpha),
                          .conjugate_x1 = conjugate_x1 == conjugate_x2,
                          .conjugate_x2 = conjugate_x2});
}

Tensor addend_gradient(const Tensor& grad, const Scalar& /*alpha*/, const Scalar& beta) {
  if (as_complex(beta) == 0.0) return {};
  return as_complex(beta) == 1.0 ? grad : multiply(grad, conjugate_of(beta));
}

Tensor tensordot_definition(const Tensor& x1, const Tensor& x2, std::int64_t count,
                            std::optional<Shape> axes1, std::optional<Shape> axes2) {
  if (!axes1 && !axes2) {
    if (count < 0 || count > std::min(x1.ndim(), x2.ndim())) {
      fail(ErrorCode::out_of_range, "cannot contract {} axes of {} and {}", count, x1.shape(),
           x2.shape());
    }
    axes1 = axes2 = Shape();
    for (std::int64_t axis = 0; axis < count; ++axis) {
      axes1->push_back(axis - count);
      axes2->push_back(axis);
    }
  }
  if (!axes1 || !axes2 || axes1->size() != axes2->size()) {
    fail(ErrorCode::invalid_argument, "axes1 and axes2 must both be given, with the same length");
  }
  Term a{x1, {}};
  Term b{x2, {}};
  for (int axis = 0; axis < x1.ndim(); ++axis) a.labels.push_back(axis);
  for (int axis = 0; axis < x2.ndim(); ++axis) b.labels.push_back(x1.ndim() + axis);
  std::ignore = normalize_axes(*axes1, a.labels.size());
  std::ignore = normalize_axes(*axes2, b.labels.size());
  for (std::size_t i = 0; i < axes1->size(); ++i) {
    const std::int64_t axis1 = (*axes1)[i];
    const std::int64_t axis2 = (*axes2)[i];
    if (x1.size(axis1) != x2.size(axis2)) {
      fail(ErrorCode::shape, "cannot contract axis {} of {} with axis {} of {}: their sizes differ",
           axis1, x1.shape(), axis2, x2.shape());
    }
    b.labels[axis2] = a.labels[axis1];
  }
  return contract(a, b, {}).tensor;
}

Tensor vecdot_definition(const Tensor& x1, const Tensor& x2, std::int64_t axis) {
  if (x1.size(axis) != x2.size(axis)) {
    fail(ErrorCode::shape, "the vectors along axis {} of {} and {} differ in length", axis,
         x1.shape(), x2.shape());
  }
  const Tensor rows = moveaxis(x1, axis, -1);
  const Tensor columns = moveaxis(x2, axis, -1);
  const Shape shape = broadcast_shapes(leading(rows.shape(), 1), leading(columns.shape(), 1));
  return reshape(matmul(expand_dims(rows, -2), expand_dims(columns, -1), {.conjugate_x1 = true}),
                 shape);
}

/// Where a diagonal of a matrix starts, and how long it is.
struct Diagonal {
  Diagonal(const Shape& shape, std::int64_t offset) {
    if (shape.size() < 2) fail(ErrorCode::shape, "needs two axes, but the shape is {}", shape);
    if (offset <= -shape[-2] || offset >= shape[-1]) return;
    row = std::max<std::int64_t>(-offset, 0);
    column = std::max<std::int64_t>(offset, 0);
    length = std::min(shape[-2] - row, shape[-1] - column);
  }

  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t length = 0;
};

Tensor diagonal_view(const Tensor& x, std::int64_t offset) {
  const auto [row, column, length] = Diagonal(x.shape(), offset);
  Shape shape = leading(x.shape(), 1);
  shape[-1] = length;
  const Strides steps = x.strides();
  Strides strides = leading(steps, 1);
  if (length > 1) strides[-1] += steps[-1];
  const std::int64_t start = x.size() == 0 ? 0 : (row * steps[-2]) + (column * steps[-1]);
  return strided_view(x, {shape, x.dtype()}, strides,
                      start * static_cast<std::int64_t>(size_of(x.dtype())));
}

/// In a flattened matrix, a diagonal is a slice.
Tensor diagonal_gradient(const Tensor& grad, const TensorSpec& x, std::int64_t offset) {
  const auto [row, column, length] = Diagonal(x.shape, offset);
  if (length == 0) return {};
  const std::int64_t width = x.shape[-1];
  Shape flat = leading(x.shape, 1);
  flat[-1] *= width;
  const std::int64_t start = (row * width) + column;
  const Slice part{start, start + ((length - 1) * (width + 1)) + 1, width + 1};
  return reshape(slice_update(broadcast_to(zeros_beside(grad, {}), flat), grad, -1, part), x.shape);
}

/// Vectors become matrices, unless a shared factor lets the members be the rows of one product.
Tensor batch_matmul(const Context& context) {
  BatchCall call(context);
  Tensors& x = call.inputs;
  const std::int64_t rank = std::max(call.rank(0), call.rank(1));
  if (!call.is_shared(0) && call.is_shared(1) && call.rank(1) <= 2) {
    const std::int64_t result_rank = call.rank(0) + call.rank(1) - 2;
    x[1] = squeeze(x[1], 0);
    if (x[2].defined()) x[2] = with_member_rank(x[2], result_rank);
    return call.run().front();
  }
  Shape added;
  if (call.rank(1) == 1) added.push_back(-1);
  if (call.rank(0) == 1) added.push_back(-2);
  if (x[2].defined()) {
    x[2] = with_member_rank(x[2], std::max<std::int64_t>(rank, 2) - std::ssize(added));
    x[2] = expand_dims(x[2], added);
  }
  if (call.rank(0) == 1) x[0] = expand_dims(x[0], -2);
  if (call.rank(1) == 1) x[1] = expand_dims(x[1], -1);
  if (call.is_shared(0) && call.is_shared(1)) {
    call.spread(std::max<std::int64_t>(rank, 2));
  } else {
    call.align(std::max<std::int64_t>(rank, 2));
  }
  return squeeze(call.run().front(), added);
}

}  // namespace

void register_products(Registry& registry) {
  registry.op("matmul", "The matrix product: alpha * x1 @ x2 + beta * addend.")
      .input("x1")
      .input("x2")
      .optional_input("addend")
      .attribute("alpha", Scalar(1))
      .attribute("beta", Scalar(1))
      .attribute("conjugate_x1", false)
      .attribute("conjugate_x2", false)
      .shape(matmul_spec)
      .gradient("x1", x1_gradient)
      .gradient("x2", x2_gradient)
      .gradient("addend", addend_gradient)
      .tangent(product_tangent)
      .batch(batch_matmul)
      .sample({.shapes = {{2, 3}, {3, 4}}})
      .sample({.shapes = {{2, 1, 3, 4}, {5, 4, 1}}, .attributes = {{"conjugate_x1", true}}})
      .sample({.shapes = {{3}, {2, 3, 4}, {4}}, .attributes = {{"conjugate_x2", true}}})
      .sample({.shapes = {{4, 3}, {3}, {4}}, .attributes = {{"alpha", 2}, {"beta", 3}}})
      .sample(
          {.shapes = {{3}, {3}}, .attributes = {{"conjugate_x1", true}, {"conjugate_x2", true}}});

  registry.op("tensordot", "Sums products over the last axes of x1 and the first of x2, or others.")
      .input("x1")
      .input("x2")
      .attribute("axes", 2)
      .attribute<std::optional<Shape>>("axes1")
      .attribute<std::optional<Shape>>("axes2")
      .define(tensordot_definition)
      .sample({.shapes = {{2, 3, 4}, {3, 4, 2}}})
      .sample({.shapes = {{2}, {3}}, .attributes = {{"axes", 0}}})
      .sample(
          {.shapes = {{3, 2, 4}, {4, 3}}, .attributes = {{"axes1", {0, -1}}, {"axes2", {1, 0}}}});

  registry.op("vecdot", "The sum of conj(x1) * x2 along one axis.")
      .input("x1")
      .input("x2")
      .attribute("axis", -1)
      .define(vecdot_definition)
      .sample({.shapes = {{3, 4}, {3, 4}}})
      .sample({.shapes = {{2, 3, 1}, {3, 4}}, .attributes = {{"axis", -2}}});

  registry.op("einsum", "A contraction in Einstein's notation.")
      .input_list("operands")
      .attribute<std::string_view>("subscripts")
      .define(einsum_definition)
      .sample({.shapes = {{2, 3}, {3, 4}, {4}}, .attributes = {{"subscripts", "ij,jk,k"}}})
      .sample({.shapes = {{2, 3, 3}, {2, 3}}, .attributes = {{"subscripts", "...ii,...j->j..."}}});

  registry.op("diagonal", "A view of a diagonal of the last two axes.")
      .input("x")
      .attribute("offset", 0)
      .define(diagonal_view)
      .gradient(diagonal_gradient)
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}})
      .sample({.shapes = {{2, 4, 3}}, .attributes = {{"offset", -2}}});
}

}  // namespace tenon::ops
