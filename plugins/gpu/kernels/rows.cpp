// Launches softmax, log_softmax and layer_norm.
#include <algorithm>
#include <bit>
#include <optional>

#include "backend/gpu.hpp"
#include "kernels/rows_parameters.cuh"
#include "kernels/whole_call.hpp"

namespace tenon::gpu {
namespace {

void launch_rows(const WholeCall& call, const char* function,
                 std::initializer_list<TemplateArgument> arguments, Rows rows) {
  // Teams grow until each thread has this many columns, and a team reads at least whole sectors.
  constexpr int64 columns = 8;
  constexpr int64 smallest_team = 8;
  const TenonTensor& x = *call.raw()->inputs[0];
  rows.output = call.raw()->outputs[0]->data;
  rows.input = x.data;
  rows.count = x.count / rows.length;
  const int64 wanted = std::clamp<int64>(rows.length / columns, smallest_team, row_threads);
  rows.team = static_cast<int64>(std::bit_ceil(static_cast<uint64>(wanted)));
  call.run("rows.cuh", function, arguments,
           {divide_up(rows.count, row_threads / rows.team), row_threads}, rows);
}

/// Rows whose elements are not neighbours are left to the definition, whose reductions suit them.
template <int64 gives_logarithms>
bool run_softmax(Gpu& gpu, TenonCall& raw) {
  const WholeCall call{Context(&raw), gpu};
  const TenonTensor& x = *raw.inputs[0];
  Rows rows{};
  rows.length = x.rank == 0 ? 1 : x.shape[call.axis()];
  if (rows.length != 1 && x.strides[call.axis()] != 1) return false;
  launch_rows(call, "softmax", {DType{x.dtype}, gives_logarithms}, rows);
  return true;
}

/// So are a weight and a bias of different dtypes.
bool run_layer_norm(Gpu& gpu, TenonCall& raw) {
  const WholeCall call{Context(&raw), gpu};
  const TenonTensor& x = *raw.inputs[0];
  const TenonTensor* weight = raw.inputs[1];
  const TenonTensor* bias = raw.inputs[2];
  if (weight != nullptr && bias != nullptr && weight->dtype != bias->dtype) return false;
  const TenonTensor* parameter = weight != nullptr ? weight : bias;
  Rows rows{};
  rows.length = x.rank == 0 ? 1 : x.shape[x.rank - 1];
  if (parameter != nullptr) {
    rows.length = parameter->count;
  } else if (const auto sizes = call.attribute<std::optional<Shape>>("normalized_shape")) {
    rows.length = 1;
    for (const int64 size : *sizes) rows.length *= size;
  }
  rows.weight = weight != nullptr ? weight->data : nullptr;
  rows.bias = bias != nullptr ? bias->data : nullptr;
  rows.eps = call.attribute<double>("eps");
  launch_rows(call, "layer_norm",
              {DType{x.dtype}, DType{parameter != nullptr ? parameter->dtype : x.dtype}}, rows);
  return true;
}

}  // namespace

void register_rows(const Registration& registration) {
  constexpr KernelOptions options{
      .dtypes = dtypes::floating, .contiguous = true, .in_place_inputs = 1};
  registration.kernel("softmax", run_softmax<0>, options);
  registration.kernel("log_softmax", run_softmax<1>, options);
  registration.kernel("layer_norm", run_layer_norm, options);
}

}  // namespace tenon::gpu
