// Matrix products.
#include "operators/products.hpp"

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor panel_product(const Tensor& x, const Tensor& panels, const Tensor& bias) {
  using detail::box;
  return detail::invoke<"panel_matmul">({box(x), box(panels), box(bias)});
}

/// a @ b of a graph that dequantizes both, from their integers; or undefined if that would not be
/// the same, or no faster.
Tensor product_of_integers(const Call& c) {
  // Sums of more terms could pass int32.
  constexpr std::int64_t most_terms = INT32_MAX / (255 * 255);
  if (!c.node().dequantized_axis || c.device() != Cpu{} || c.flag("transA") ||
      c[0].dtype() != DType::float32 || c[1].dtype() != DType::float32 || c[0].ndim() == 0 ||
      c[1].ndim() != 2 || c[0].size(-1) > most_terms) {
    return {};
  }
  const bool is_transposed = c.flag("transB");
  const bool scales_columns = (*c.node().dequantized_axis % 2 == 0) == is_transposed;
  if (size_of(c[3].dtype()) != 1 || size_of(c[6].dtype()) != 1 || c[4].size() != 1 ||
      (c[7].size() != 1 && !scales_columns))
    return {};
  const Tensor sums = integer_matmul(c[3], is_transposed ? matrix_transpose(c[6]) : c[6],
                                     c.has(5) ? reshaped(c[5], {}) : Tensor(),
                                     c.has(8) ? reshape(c[8], {-1}) : Tensor());
  return astype(sums, DType::float32) *
         (widened(reshaped(c[4], {})) * widened(reshape(c[7], {-1})));
}

Tensor plain_product(const Call& c) {
  if (c.node().has_panels) return panel_product(c[0], c[1], {});
  const Tensor exact = product_of_integers(c);
  return exact.defined() ? exact : matmul(c[0], c[1]);
}

Tensor general_product(const Call& c) {
  const bool is_plain = c.real("alpha", 1) == 1 && c.real("beta", 1) == 1 && c[0].ndim() == 2;
  const Tensor exact = is_plain ? product_of_integers(c) : Tensor();
  if (!exact.defined()) return gemm(c, c[0], c[1], c.optional(2));
  return c.has(2) ? exact + broadcast_to(c[2], exact.shape()) : exact;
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
  table.add("Gemm", general_product, {.takes_panels = true});
  table.add("GroupedMatMul", grouped_product);
  table.add("MatMul", plain_product, {.takes_panels = true});
}

}  // namespace tenon::onnx
