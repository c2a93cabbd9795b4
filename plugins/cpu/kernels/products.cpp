// matmul and linear: describes a call's tensors to the code in matmul/.
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/kernels.hpp"
#include "matmul/batches.hpp"
#include "matmul/trailing.hpp"

namespace tenon::cpu {
namespace {

bool is_zero(const TenonValue& number) {
  if (number.kind == TENON_KIND_REAL) return number.as.real == 0;
  if (number.kind == TENON_KIND_COMPLEX) return number.as.parts[0] == 0 && number.as.parts[1] == 0;
  return number.as.integer == 0;
}

/// `attributes` are matmul's. The matrices of a `transposed` x2 have their columns as rows.
void multiply_inputs(Target target, TenonCall* call, const TenonValue* attributes,
                     bool transposed) {
  const TenonTensor& x1 = *call->inputs[0];
  const TenonTensor& x2 = *call->inputs[1];
  const TenonTensor& out = *call->outputs[0];
  const TenonTensor* const addend = is_zero(attributes[1]) ? nullptr : call->inputs[2];
  // A vector gives the result no axis.
  const bool has_rows = x1.rank > 1;
  const bool has_columns = x2.rank > 1;
  const auto factor = [](const TenonTensor& x, const TenonValue& conjugate) {
    return Factor{static_cast<const std::byte*>(x.data), DType{x.dtype}, 0, 0,
                  conjugate.as.integer != 0};
  };
  Product product{.rows = has_rows ? x1.shape[x1.rank - 2] : 1,
                  .columns = has_columns ? out.shape[out.rank - 1] : 1,
                  .depth = x1.shape[x1.rank - 1],
                  .dtype = DType{out.dtype},
                  .left = factor(x1, attributes[2]),
                  .right = factor(x2, attributes[3]),
                  .result = {static_cast<std::byte*>(out.data), 0, 0},
                  .alpha = Scalar(attributes[0]),
                  .beta = Scalar(attributes[1])};
  if (addend != nullptr) {
    product.addend.data = static_cast<const std::byte*>(addend->data);
    product.addend_dtype = DType{addend->dtype};
  }

  Trailing left(&x1);
  Trailing right(&x2);
  Trailing result(&out);
  Trailing added(addend);
  product.left.depth_stride = left.next();
  product.left.line_stride = left.next();
  if (transposed) product.right.depth_stride = right.next();
  product.right.line_stride = right.next(has_columns);
  if (!transposed) product.right.depth_stride = right.next();
  product.result.column_stride = result.next(has_columns);
  product.result.row_stride = result.next(has_rows);
  product.addend.column_stride = added.next(has_columns);
  product.addend.row_stride = added.next(has_rows);

  std::array<BatchAxis, max_rank> batch;
  std::size_t rank = 0;
  for (int axis = std::max(x1.rank, x2.rank) - 3; axis >= 0; --axis) {
    batch[rank++] = {out.shape[axis], {left.next(), right.next(), result.next(), added.next()}};
  }
  Epilogue epilogue(target, call->epilogue);
  multiply(target, Context(call), product, {batch.data(), rank}, *call->inputs[1], epilogue);
  epilogue.finish();
}

}  // namespace

void register_products(TenonRegistry* registry, Target target) {
  const auto matmul = [](void* state, TenonCall* call) {
    return guard([&] {
      multiply_inputs(*static_cast<const Target*>(state), call, call->attributes, false);
    });
  };
  const auto linear = [](void* state, TenonCall* call) {
    const std::array plain{Scalar(1).raw(), Scalar(1).raw(), Scalar(false).raw(),
                           Scalar(false).raw()};
    return guard(
        [&] { multiply_inputs(*static_cast<const Target*>(state), call, plain.data(), true); });
  };
  constexpr std::uint32_t addend = 1 << 2;
  const KernelOptions options{.in_place_inputs = addend};
  register_kernel(registry, "matmul", target, matmul, options, TENON_KERNEL_TAKES_EPILOGUE);
  register_kernel(registry, "linear", target, linear, options, TENON_KERNEL_TAKES_EPILOGUE);
}

}  // namespace tenon::cpu
