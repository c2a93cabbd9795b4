// The records of linear, of products with a weight in panels, and of embedding.
#include "ops/networks/networks.hpp"
#include "ops/networks/operands.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

/// As a matrix, whose rows are the last `count` axes.
Tensor as_rows(const Tensor& x, std::size_t count) {
  const Shape shape = x.shape();
  Shape matrix{1, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    matrix[axis + count < shape.size() ? 0 : 1] *= shape[axis];
  }
  return reshape(x, matrix);
}

TensorSpec linear_spec(const TensorSpec& x, const TensorSpec& weight, const Tensor& bias) {
  if (weight.shape.empty() || weight.shape.size() > 2) {
    fail(ErrorCode::shape, "the weight is {}, but must be (outputs, inputs) or (inputs,)",
         weight.shape);
  }
  if (x.shape.empty() || x.shape[-1] != weight.shape[-1]) {
    fail(ErrorCode::shape, "x is {}, but its last axis must have the {} inputs of the weight {}",
         x.shape, weight.shape[-1], weight.shape);
  }
  TensorSpec result{leading(x.shape, 1),
                    promoted(x.dtype, weight.dtype, bias.defined() ? bias.dtype() : x.dtype)};
  if (weight.shape.size() == 2) result.shape.push_back(weight.shape[0]);
  if (bias.defined()) check_broadcast("bias", bias.shape(), "result", result.shape);
  return result;
}

Tensor define_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return matmul(x, weight.ndim() == 2 ? matrix_transpose(weight) : weight, {.addend = bias});
}

Tensor linear_x_gradient(const Tensor& grad, Unused, const Tensor& weight) {
  return weight.ndim() == 2 ? matmul(grad, weight, {.conjugate_x2 = true})
                            : expand_dims(grad, -1) * conjugate(weight);
}

/// It comes out row-major, as the weight is. Through the definition it would be transposed.
Tensor linear_weight_gradient(const Tensor& grad, const Tensor& x, const TensorSpec& weight) {
  const Tensor outputs = matrix_transpose(as_rows(grad, weight.shape.size() - 1));
  return reshape(matmul(outputs, as_rows(x, 1), {.conjugate_x2 = true}), weight.shape);
}

TensorSpec panel_product_spec(const TensorSpec& x, const TensorSpec& panels, const Tensor& bias) {
  if (panels.shape.size() != 3)
    fail(ErrorCode::shape, "the panels are {}, but must have three axes", panels.shape);
  return linear_spec(x, {{panels.shape[0] * panels.shape[2], panels.shape[1]}, panels.dtype}, bias);
}

Tensor define_panel_product(const Tensor& x, const Tensor& panels, const Tensor& bias) {
  const Shape matrix{panels.size(1), panels.size(0) * panels.size(2)};
  return matmul(x, reshape(moveaxis(panels, 0, 1), matrix), {.addend = bias});
}

TensorSpec embedding_spec(const TensorSpec& weight, const TensorSpec& indices, Bound padding_idx) {
  if (weight.shape.size() != 2) {
    fail(ErrorCode::shape, "the weight is {}, but must be (rows, features)", weight.shape);
  }
  const std::int64_t rows = weight.shape[0];
  if (padding_idx && (*padding_idx < -rows || *padding_idx >= rows)) {
    fail(ErrorCode::out_of_range, "padding_idx {} is out of range for {} rows", *padding_idx, rows);
  }
  return {extended(indices.shape, {weight.shape[1]}), weight.dtype};
}

/// As an unsigned number, a negative index is out of range, and does not count from the end.
Tensor define_embedding(const Tensor& weight, const Tensor& indices, Bound /*padding_idx*/) {
  return take(weight, converted(indices, DType::uint64), 0);
}

Tensor embedding_gradient(const Tensor& grad, const TensorSpec& weight, const Tensor& indices,
                          Bound padding_idx) {
  const Tensor rows = as_rows(converted(indices, DType::int64), 0);
  Tensor terms = widened(as_rows(grad, 1));
  if (padding_idx) {
    const std::int64_t padding = *padding_idx + (*padding_idx < 0 ? weight.shape[0] : 0);
    terms = where(rows == padding, 0, terms);
  }
  return scatter(zeros_beside(terms, weight.shape), rows, terms, 0, {.add = true});
}

}  // namespace

void register_linear(Registry& registry) {
  registry.op("linear", "x @ transpose(weight) + bias.")
      .input("x")
      .input("weight")
      .optional_input("bias")
      .shape(linear_spec)
      .define(define_linear)
      .gradient("x", linear_x_gradient)
      .gradient("weight", linear_weight_gradient)
      .gradient("bias", pass_on)
      .tangent(product_tangent)
      .batch(batch_input<0>)
      .sample({.shapes = {{2, 3}, {4, 3}, {4}}})
      .sample({.shapes = {{2, 4, 3}, {5, 3}}})
      .sample({.shapes = {{3}, {2, 3}, {}}})
      .sample({.shapes = {{2, 3}, {3}, {2}}});

  registry.op("panel_width", "How many columns of a dtype the device best multiplies as one panel.")
      .attribute<DType>("dtype")
      .attribute<std::optional<Device>>("device")
      .shape([] { return TensorSpec{{}, DType::int64}; })
      .kernels_from("cpu")
      .sample({.attributes = {{"dtype", DType::float32}}});

  OpBuilder& panel_matmul = registry
                                .op("panel_matmul",
                                    "x @ weight + bias, for a weight as (panels, rows, "
                                    "panel_width), which needs no packed "
                                    "copy.")
                                .input("x")
                                .input("panels", dtypes::floating)
                                .optional_input("bias", dtypes::floating)
                                .dtypes(dtypes::floating)
                                .shape(panel_product_spec)
                                .define(define_panel_product)
                                .sample({.shapes = {{3}, {1, 3, 2}}});
  // A kernel need only take its own width.
  for (const std::int64_t width : {4, 8, 16, 32, 64}) {
    panel_matmul.sample({.shapes = {{2, 3}, {2, 3, width}, {2 * width}}});
  }

  registry.op("embedding", "The rows of a matrix at some indices, none of which may be negative.")
      .input("weight")
      .input("indices", dtypes::integer)
      .attribute<Bound>("padding_idx")
      .shape(embedding_spec)
      .define(define_embedding)
      .gradient("weight", embedding_gradient)
      .batch(batch_input<1>)
      .sample({.shapes = {{4, 3}, {2, 5}}, .ranges = {{-2, 2}, {0, 3}}})
      .sample({.shapes = {{5, 2}, {}},
               .attributes = {{"padding_idx", -1}},
               .ranges = {{-2, 2}, {0, 3}}});
}

}  // namespace tenon::ops
