// matmul, linear and panel_matmul: describes a call's tensors to the code in matmul/.
#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/whole_call.hpp"
#include "kernels/kernels.hpp"
#include "matmul/batches.hpp"
#include "matmul/strategy.hpp"
#include "matmul/trailing.hpp"

namespace tenon::cpu {
namespace {

bool is_zero(const TenonValue& number) {
  if (number.kind == TENON_KIND_REAL) return number.as.real == 0;
  if (number.kind == TENON_KIND_COMPLEX) return number.as.parts[0] == 0 && number.as.parts[1] == 0;
  return number.as.integer == 0;
}

struct ProductOptions {
  Scalar alpha = 1;
  Scalar beta = 1;
  bool conjugate_x1 = false;
  bool conjugate_x2 = false;
  /// The matrices of x2 have their columns as rows.
  bool transposed = false;
  /// If set, x2 is in panels, and this is the row-major matrix that they stand for.
  const TenonTensor* matrix = nullptr;
};

void multiply_inputs(const WholeCall& whole, const ProductOptions& options) {
  const TenonCall* const call = whole.raw();
  const TenonTensor& x1 = *call->inputs[0];
  const TenonTensor& x2 = options.matrix != nullptr ? *options.matrix : *call->inputs[1];
  const TenonTensor& out = *call->outputs[0];
  const TenonTensor* const addend = is_zero(options.beta.raw()) ? nullptr : call->inputs[2];
  // A vector gives the result no axis.
  const bool has_rows = x1.rank > 1;
  const bool has_columns = x2.rank > 1;
  Trailing left(&x1);
  Trailing right(&x2);
  Trailing result(&out);
  Trailing added(addend);
  const auto factor = [](const TenonTensor& x, Trailing& axes, bool has_lines, bool is_depth_last,
                         bool conjugate) {
    const std::int64_t last = axes.next();
    const std::int64_t before = axes.next();
    const bool ends_in_depth = is_depth_last || !has_lines;
    return Factor{static_cast<const std::byte*>(x.data), DType{x.dtype},
                  ends_in_depth ? before : last, ends_in_depth ? last : before, conjugate};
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
      .left = factor(x1, left, has_rows, true, options.conjugate_x1),
      .right = factor(x2, right, has_columns, options.transposed, options.conjugate_x2),
      .result = matrix(static_cast<std::byte*>(out.data), result),
      .addend =
          matrix(addend != nullptr ? static_cast<const std::byte*>(addend->data) : nullptr, added),
      .addend_dtype = DType{addend != nullptr ? addend->dtype : out.dtype},
      .alpha = options.alpha,
      .beta = options.beta};

  if (options.matrix != nullptr) {
    product.prefers_panels = true;
    product.kept_panels = static_cast<const std::byte*>(x2.data);
  }

  std::array<BatchAxis, max_rank> batch;
  std::size_t rank = 0;
  for (int axis = std::max(x1.rank, x2.rank) - 3; axis >= 0; --axis) {
    batch[rank++] = {out.shape[axis], {left.next(), right.next(), result.next(), added.next()}};
  }
  Epilogue epilogue(whole.target, call->epilogue);
  multiply(whole.target, whole, product, {batch.data(), rank}, *call->inputs[1], epilogue);
  epilogue.finish();
}

void matmul_kernel(const WholeCall& call) {
  multiply_inputs(call,
                  {call.attribute<Scalar>("alpha"), call.attribute<Scalar>("beta"),
                   call.attribute<bool>("conjugate_x1"), call.attribute<bool>("conjugate_x2")});
}

void linear_kernel(const WholeCall& call) { multiply_inputs(call, {.transposed = true}); }

std::int64_t panel_width(Target target, DType dtype) {
  return updates_for(target, working_dtype(dtype)).tile_columns;
}

void panel_width_kernel(const WholeCall& call) {
  *address_of<std::int64_t>(call.output()) =
      panel_width(call.target, call.attribute<DType>("dtype"));
}

bool panel_matmul_kernel(const WholeCall& call) {
  const Tensor panels = call.input(1);
  if (!panels.is_contiguous() || panels.size() == 0 ||
      panels.size(2) != panel_width(call.target, call.output().dtype()))
    return false;
  const std::array shape{panels.size(1), panels.size(0) * panels.size(2)};
  const std::array<std::int64_t, 2> strides{shape[1], 1};
  TenonTensor matrix = *panels.raw();
  matrix.rank = 2;
  matrix.shape = shape.data();
  matrix.strides = strides.data();
  multiply_inputs(call, {.matrix = &matrix});
  return true;
}

}  // namespace

void register_products(TenonRegistry* registry, Target target) {
  constexpr std::uint32_t addend = 1 << 2;
  const KernelOptions options{.in_place_inputs = addend, .takes_epilogue = true};
  register_kernel(registry, "matmul", target, whole_call<matmul_kernel>, options);
  register_kernel(registry, "linear", target, whole_call<linear_kernel>, options);
  register_kernel(registry, "panel_matmul", target, whole_call<panel_matmul_kernel>, options);
  register_kernel(registry, "panel_width", target, whole_call<panel_width_kernel>,
                  {.dtypes = DType::int64});
}

}  // namespace tenon::cpu
