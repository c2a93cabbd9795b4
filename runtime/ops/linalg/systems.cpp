// The records of linear systems and inverses.
#include "ops/linalg/matrices.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops::linalg {
namespace {

TensorSpec solution_spec(const TensorSpec& x1, const TensorSpec& x2) {
  Matrices system = square_matrices(x1.shape);
  const DType dtype = result_type(x1.dtype, x2.dtype);
  if (x2.shape.empty() || x2.shape[x2.shape.size() == 1 ? -1 : -2] != system.rows) {
    fail(ErrorCode::shape, "cannot solve {} for {}: the right side must have {} rows", x1.shape,
         x2.shape, system.rows);
  }
  if (x2.shape.size() == 1) return {system.with(system.rows), dtype};
  const Matrices sides(x2.shape);
  system.batch = broadcast_shapes(system.batch, sides.batch);
  return {system.with({sides.rows, sides.columns}), dtype};
}

/// The gradients of both inputs, given the means to solve the adjoint system.
template <class SolveAdjoint>
std::array<Tensor, 2> system_gradients(const Tensor& grad, const TensorSpec& x2, const Tensor& y,
                                       const SolveAdjoint& solve_adjoint) {
  const bool is_vector = x2.shape.size() == 1;
  const Tensor sides = solve_adjoint(is_vector ? as_column(grad) : grad);
  return {times_adjoint(-sides, is_vector ? as_column(y) : y),
          is_vector ? squeeze(sides, -1) : sides};
}

std::array<Tensor, 2> solve_gradients(const Tensor& grad, const Tensor& x1, const TensorSpec& x2,
                                      const Tensor& y) {
  return system_gradients(grad, x2, y,
                          [&](const Tensor& sides) { return solve(adjoint(x1), sides); });
}

std::array<Tensor, 2> solve_triangular_gradients(const Tensor& grad, const Tensor& x1,
                                                 const TensorSpec& x2, bool upper,
                                                 bool unit_diagonal, const Tensor& y) {
  const auto [whole, x2_grad] = system_gradients(grad, x2, y, [&](const Tensor& sides) {
    return solve_triangular(adjoint(x1), sides, {.upper = !upper, .unit_diagonal = unit_diagonal});
  });
  const std::int64_t offset = unit_diagonal ? 1 : 0;
  return {upper ? triu(whole, offset) : tril(whole, -offset), x2_grad};
}

Tensor define_lstsq(const Tensor& x1, const Tensor& x2, const Tensor& rtol) {
  const std::int64_t rows = Matrices(x1.shape()).rows;
  if (x2.ndim() == 0 || x2.size(x2.ndim() == 1 ? 0 : -2) != rows)
    fail(ErrorCode::shape, "x1 is {}, so x2 needs {} rows, but it is {}", x1.shape(), rows,
         x2.shape());
  const Tensor matrix = converted(x1, result_type(x1, x2));
  const Tensor sides = x2.ndim() == 1 ? as_column(x2) : x2;
  const Tensor inverse = rtol.defined() ? pinv(matrix, rtol) : pinv(matrix);
  // A product with an inverse leaves a residual that grows with the condition, until it is refined.
  const Tensor first = matmul(inverse, sides);
  const Tensor solution = first + matmul(inverse, sides - matmul(matrix, first));
  return x2.ndim() == 1 ? squeeze(solution, -1) : solution;
}

Tensor identity_for(const Tensor& x) {
  return x.runtime().eye(x.size(-1), {.dtype = x.dtype(), .device = x.device()});
}

OpBuilder& inverse(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .dtypes(decomposable)
      .shape(square_spec)
      .batch(batch_leading)
      .sample({.shapes = {{2, 3, 3}}, .diagonal = 20});
}

Tensor batch_system(const Context& context) {
  BatchCall call(context);
  const bool is_vector = call.rank(1) == 1;
  if (is_vector) call.inputs[1] = as_column(call.inputs[1]);
  call.align(std::max(call.rank(0), call.rank(1)));
  const Tensor solution = call.run().front();
  return is_vector ? squeeze(solution, -1) : solution;
}

}  // namespace

void register_systems(Registry& registry) {
  // A 1-d x2 is one vector for the whole batch. A pivot that is exactly zero is an error.
  primitive(registry, "solve", "The y with x1 @ y = x2.")
      .input("x1")
      .input("x2", decomposable)
      .shape(solution_spec)
      .gradient(solve_gradients)
      .batch(batch_system)
      .sample({.shapes = {{3, 3}, {3, 2}}, .diagonal = 20})
      .sample({.shapes = {{2, 3, 3}, {3}}, .diagonal = 20})
      .sample({.shapes = {{2, 1, 3, 3}, {2, 3, 1}}, .diagonal = 20});

  // As solve. A kernel reads one triangle of x1, and with unit_diagonal not its diagonal.
  primitive(registry, "solve_triangular", "The y with x1 @ y = x2, for a triangular x1.")
      .input("x1")
      .input("x2", decomposable)
      .attribute("upper", false)
      .attribute("unit_diagonal", false)
      .shape(solution_spec)
      .gradient(solve_triangular_gradients)
      .batch(batch_system)
      .sample({.shapes = {{3, 3}, {3, 2}}, .diagonal = 20})
      .sample({.shapes = {{2, 3, 3}, {3}}, .attributes = {{"upper", true}}, .diagonal = 20})
      .sample({.shapes = {{3, 3}, {2, 3, 1}},
               .attributes = {{"unit_diagonal", true}},
               .low = -0.25,
               .high = 0.25});

  registry.op("lstsq", "The shortest of the y that bring x1 @ y closest to x2.")
      .input("x1")
      .input("x2", decomposable)
      .optional_input("rtol")
      .dtypes(decomposable)
      .define(define_lstsq)
      .sample({.shapes = {{4, 2}, {4}}, .diagonal = 20})
      .sample({.shapes = {{2, 2, 3}, {2, 2}}, .diagonal = 20});

  inverse(registry, "inv", "The inverse of a matrix.")
      .define([](const Tensor& x) { return solve(x, identity_for(x)); })
      .gradient([](const Tensor& grad, Unused /*x*/, const Tensor& y) {
        return -times_adjoint(adjoint_times(y, grad), y);
      });

  inverse(registry, "inv_triangular", "The inverse of a triangular matrix.")
      .attribute("upper", false)
      .attribute("unit_diagonal", false)
      .define([](const Tensor& x, bool upper, bool unit_diagonal) {
        return solve_triangular(x, identity_for(x),
                                {.upper = upper, .unit_diagonal = unit_diagonal});
      })
      .sample({.shapes = {{3, 3}}, .attributes = {{"upper", true}}, .diagonal = 20});
}

}  // namespace tenon::ops::linalg
