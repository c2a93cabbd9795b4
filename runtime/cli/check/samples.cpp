// Running a check of a whole op, and not of one kernel, on each of the op's samples.
#include "samples.hpp"

#include <algorithm>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/operators.hpp>

namespace tenon::cli {
namespace {

/// The CPU if it can compute the op in this dtype, or else another device that can.
std::optional<Device> device_for(const Subject& subject, const Op& op, DType dtype) {
  if (subject.enabled(dtype).empty() || !op.dtypes.contains(dtype)) return {};
  std::optional<Device> found;
  for (const OpKernel& kernel : op.kernels) {
    const std::vector<Device> devices = subject.devices_of(kernel.device_type);
    if (kernel.dtypes.contains(dtype) && !devices.empty() && found != Cpu{})
      found = devices.front();
  }
  return op.defined ? Cpu{} : found;
}

std::vector<Tensor> inputs_of(const Place& place, const Case& call) {
  std::vector<Tensor> inputs;
  inputs.reserve(call.inputs.size());
  for (const Values& values : call.inputs) {
    inputs.push_back(Guarded(place, values, Layout::contiguous).tensor());
  }
  return inputs;
}

/// A definition may turn out not to take the dtype.
bool accepts(const Place& place, const Op& op, const Case& call) {
  try {
    place.runtime.call(op.name, inputs_of(place, call), call.attributes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::dtype || error.code() == ErrorCode::unsupported) return false;
    throw;
  }
  return true;
}

void check_sample(Row& row, const Subject& subject, const Op& op, const Case& call, DType dtype,
                  const Device& device, const SampleCheck& check) {
  const auto function = [&](Tensors x) {
    // A step in one element must move its mirror image too.
    if (op.samples[call.sample].hermitian) x[0] = (x[0] + conj(matrix_transpose(x[0]))) / 2;
    return subject.runtime.call(op.name, x, call.attributes);
  };
  row.group(op.name + ", " + to_string(dtype) + ": " + call.text(), [&] {
    if (!accepts({subject.runtime, device}, op, call)) return;
    const Device& chosen = subject.chosen_device;
    ++row.cases;
    try {
      check(function, inputs_of({subject.runtime, chosen != Cpu{} ? chosen : device}, call));
    } catch (const Error& error) {
      if (!subject.lacks_optional_kernel(error)) throw;
      --row.cases;
      row.skipped = without_optional_kernel;
    }
  });
}

}  // namespace

void check_samples(Row& row, const Subject& subject, const Op& op, bool needs_inexact,
                   const SampleCheck& check) {
  row.skipped = "no sample runs on a floating or complex input";
  // Differences need precision, so single precision only stands in where there is no double.
  for (const auto& [wide, narrow] : {std::pair(DType::float64, DType::float32),
                                     std::pair(DType::complex128, DType::complex64)}) {
    const DType dtype = device_for(subject, op, wide) ? wide : narrow;
    const std::optional<Device> device = device_for(subject, op, dtype);
    for (std::size_t sample = 0; device && sample < op.samples.size(); ++sample) {
      const Case call = declared_case(op, sample, dtype);
      const auto varies = [](const Values& x) { return dtypes::inexact.contains(x.dtype); };
      if (call.inputs.empty() || (needs_inexact && std::ranges::none_of(call.inputs, varies)))
        continue;
      check_sample(row, subject, op, call, dtype, *device, check);
    }
  }
}

}  // namespace tenon::cli
