// Matrix products.
#include "operators/products.hpp"

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor panel_product(const Tensor& x, const Tensor& panels, const Tensor& bias) {
  using detail::box;
  return detail::invoke<"panel_matmul">({box(x), box(panels), box(bias)});
}

Tensor grouped_product(const Call& c) {
  const Tensor weights = take(c.flag("transB") ? matrix_transpose(c[1]) : c[1], c[2], 0);
  const Tensor y = squeeze(matmul(expand_dims(c[0], {1, 2}), weights), 2);
  return c.has(3) ? y + take(c[3], c[2], 0) : y;
}

}  // namespace

Tensor gemm(const Call& call, const Tensor& a, const Tensor& b, const Tensor& addend) {
  const auto coefficient = [&](Text name) {
    return call.real(name, 1) == 1 ? Scalar(1) : Scalar(call.real(name));
  };
  MatmulOptions options{.alpha = coefficient("alpha"), .addend = addend};
  if (addend.defined()) options.beta = coefficient("beta");
  Tensor left = call.flag("transA") ? matrix_transpose(a) : a;
  if (call.node().has_panels) return panel_product(left, b, addend);
  if (dtypes::integer.contains(a.dtype()) &&
      (call.real("alpha", 1) != 1 || call.real("beta", 1) != 1))
    left = astype(left, DType::float64);
  return converted(matmul(left, call.flag("transB") ? matrix_transpose(b) : b, options), a.dtype());
}

void add_products(Table& table) {
  table.add("Det", [](const Call& c) { return converted(det(widened(c[0])), c[0].dtype()); });
  table.add("Einsum",
            [](const Call& c) { return einsum(std::string(c.text("equation")), c.all()); });
  table.add("Gemm", [](const Call& c) { return gemm(c, c[0], c[1], c.optional(2)); },
            {.takes_panels = true});
  table.add("GroupedMatMul", grouped_product);
  table.add("MatMul",
            [](const Call& c) {
              return c.node().has_panels ? panel_product(c[0], c[1], {}) : matmul(c[0], c[1]);
            },
            {.takes_panels = true});
}

}  // namespace tenon::onnx
