// Launches softmax, log_softmax, layer_norm, rms_norm and their gradients.
#include <algorithm>
#include <bit>
#include <optional>

#include "kernels/rows_parameters.cuh"
#include "kernels/whole_call.hpp"

namespace tenon::gpu {
namespace {

/// Fills in the rest of a job, given its length. `arguments` are the function's first.
template <class... Arguments>
void launch_rows(const WholeCall& call, const char* function, RowJob job, const Tensor& x,
                 Arguments... arguments) {
  job.output = address_of(call.output());
  job.x = address_of(x);
  job.count = x.size() / job.length;

  const int64 bytes = bytes_of(x.dtype());
  const std::initializer_list<const void*> addresses{job.output, job.x,    job.weight,
                                                     job.bias,   job.grad, job.weight_terms};
  const bool is_packed =
      job.length * bytes % 16 == 0 && std::ranges::all_of(addresses, [](const void* address) {
        return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
      });
  const int64 width = is_packed ? 16 / bytes : 1;

  // The columns in a thread's registers. The largest team leaves each thread only half as many of
  // those, which is too few for a gradient's two rows.
  const int64 few = bytes == 8 ? 8 : 16;
  const int64 columns = job.length <= few * row_threads || bytes == 8 ? few : 2 * few;
  const bool is_held =
      job.length <= columns * (job.grad != nullptr ? row_threads : largest_row_team);
  // Even a short row's team reads whole sectors.
  const int64 team = std::clamp<int64>(divide_up(job.length, columns), 4, largest_row_team);
  job.team = static_cast<int64>(std::bit_ceil(static_cast<uint64>(team)));
  const int threads = std::max(static_cast<int>(job.team), row_threads);
  call.run("rows.cuh", function, {x.dtype(), arguments..., width, is_held ? columns / width : 0},
           {divide_up(job.count, threads / job.team), threads}, job);
}

/// Nothing for rows whose elements are not neighbours, which the definition's reductions suit.
std::optional<RowJob> rows_along_axis(const WholeCall& call) {
  const TenonTensor& x = *call.raw()->inputs[0];
  RowJob job{};
  job.length = x.rank == 0 ? 1 : x.shape[call.axis()];
  return job.length == 1 || x.strides[call.axis()] == 1 ? std::optional(job) : std::nullopt;
}

template <int64 gives_logarithms>
bool run_softmax(const WholeCall& call) {
  const std::optional job = rows_along_axis(call);
  if (job) launch_rows(call, "softmax", *job, call.input(0), gives_logarithms);
  return job.has_value();
}

bool run_softmax_gradient(const WholeCall& call) {
  std::optional job = rows_along_axis(call);
  const Tensor y = call.input(1);
  if (!job || call.input(0).dtype() != y.dtype()) return false;
  job->grad = address_of(call.input(0));
  launch_rows(call, "softmax_gradient", *job, y);
  return true;
}

RowJob normalized_rows(const WholeCall& call, const Tensor& x, const Tensor& parameter) {
  RowJob job{};
  job.length = x.ndim() == 0 ? 1 : x.size(-1);
  if (parameter.defined()) {
    job.length = parameter.size();
  } else if (const auto sizes = call.attribute<std::optional<Shape>>("normalized_shape")) {
    job.length = 1;
    for (const int64 size : *sizes) job.length *= size;
  }
  job.eps = call.attribute<double>("eps");
  return job;
}

template <int64 centered>
bool run_norm(const WholeCall& call) {
  const Tensor x = call.input(0);
  const Tensor weight = call.input(1);
  const Tensor bias = centered != 0 ? call.input(2) : Tensor();
  if (weight.defined() && bias.defined() && weight.dtype() != bias.dtype()) return false;
  const Tensor& parameter = weight.defined() ? weight : bias;
  RowJob job = normalized_rows(call, x, parameter);
  job.weight = address_of(weight);
  job.bias = address_of(bias);
  launch_rows(call, "normalize", job, x, (parameter.defined() ? parameter : x).dtype(), centered);
  return true;
}

bool run_norm_gradient(const WholeCall& call) {
  const Tensor x = call.input(1);
  const Tensor weight = call.input(2);
  if (call.input(0).dtype() != x.dtype()) return false;
  RowJob job = normalized_rows(call, x, weight);
  job.grad = address_of(call.input(0));
  job.weight = address_of(weight);
  job.weight_terms = weight.defined() ? address_of(call.output(1)) : nullptr;
  launch_rows(call, "norm_gradient", job, x, (weight.defined() ? weight : x).dtype(),
              int64{call.attribute<bool>("centered") ? 1 : 0});
  return true;
}

}  // namespace

void register_rows(const Registration& registration) {
  KernelOptions options{.dtypes = dtypes::floating, .contiguous = true};
  registration.kernel("softmax_gradient", whole_call<run_softmax_gradient>, options);
  registration.kernel("norm_gradient", whole_call<run_norm_gradient>, options);
  options.in_place_inputs = 1;
  registration.kernel("softmax", whole_call<run_softmax<0>>, options);
  registration.kernel("log_softmax", whole_call<run_softmax<1>>, options);
  registration.kernel("layer_norm", whole_call<run_norm<1>>, options);
  registration.kernel("rms_norm", whole_call<run_norm<0>>, options);
}

}  // namespace tenon::gpu
