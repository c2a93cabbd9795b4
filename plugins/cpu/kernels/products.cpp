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
  Trailing left(&x1);
  Trailing right(&x2);
  Trailing result(&out);
  Trailing added(addend);
  const auto factor = [](const TenonTensor& x, Trailing& axes, bool has_lines, bool is_depth_last,
                         const TenonValue& conjugate) {
    const std::int64_t last = axes.next();
    const std::int64_t before = axes.next();
    const bool ends_in_depth = is_depth_last || !has_lines;
    return Factor{static_cast<const std::byte*>(x.data), DType{x.dtype},
                  ends_in_depth ? before : last, ends_in_depth ? last : before,
                  conjugate.as.integer != 0};
  };
  const auto matrix = [&]<class Byte>(Byte* data, Trailing& axes) {
    const std::int64_t column_stride = axes.next(has_columns);
    return Block<Byte>{data, axes.next(has_rows), column_stride};
  };
  Product product{
      .rows = has_rows ? x1.shape[x1.rank - 2] : 1,
      .columns = has_columns ? out.shape[out.rank - 1] : 1,
      .depth = x1.shape[x1.rank - 1],
      .dtype = DType{out.dtype},
      .left = factor(x1, left, has_rows, true, attributes[2]),
      .right = factor(x2, right, has_columns, transposed, attributes[3]),
      .result = matrix(static_cast<std::byte*>(out.data), result),
      .addend =
          matrix(addend != nullptr ? static_cast<const std::byte*>(addend->data) : nullptr, added),
      .addend_dtype = DType{addend != nullptr ? addend->dtype : out.dtype},
      .alpha = Scalar(attributes[0]),
      .beta = Scalar(attributes[1])};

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
    constexpr TenonValue one{.kind = TENON_KIND_INTEGER, .as = {.integer = 1}};
    constexpr TenonValue no{.kind = TENON_KIND_BOOL, .as = {.integer = 0}};
    static constexpr std::array plain{one, one, no, no};
    return guard(
        [&] { multiply_inputs(*static_cast<const Target*>(state), call, plain.data(), true); });
  };
  constexpr std::uint32_t addend = 1 << 2;
  const KernelOptions options{.in_place_inputs = addend, .takes_epilogue = true};
  register_kernel(registry, "matmul", target, matmul, options);
  register_kernel(registry, "linear", target, linear, options);
}

}  // namespace tenon::cpu
