// Running a call's kernels: choosing one, and giving it tensors that keep its contract.
#include "dispatch/kernels.hpp"

#include <tenon/ops/conversion.hpp>
#include <tenon/ops/views.hpp>

#include "core/error.hpp"
#include "dispatch/copy.hpp"
#include "dispatch/elementwise.hpp"

namespace tenon::dispatch {
namespace {

using namespace core;

/// The dtype as which `kernel` would serve the call, if it can.
std::optional<DType> match(const KernelRecord& kernel, const Call& call, const DeviceState& device,
                           const Specs* specs) {
  if (!same_type(kernel.device.raw(), device.name().raw())) return {};
  std::optional<DType> dtype = call.dtype();
  if (!dtype && specs != nullptr && !specs->empty()) dtype = specs->front().dtype;
  if (!dtype) return kernel.run != nullptr ? std::optional(DType::bool_) : std::nullopt;
  if (kernel.run != nullptr) return DTypeSet(kernel.dtypes).contains(*dtype) ? dtype : std::nullopt;
  if (!call.op().has(TENON_OP_ELEMENTWISE) || device.backend().run_program == nullptr) return {};
  const std::optional<DType> working = working_dtype(kernel, *dtype);
  if (working == dtype) return working;
  // A wider kernel only stands in where the dtype has none of its own that ranks as high.
  const bool has_own = std::ranges::any_of(call.entry().kernels, [&](const KernelRecord* other) {
    return other->tile != nullptr && other->priority >= kernel.priority &&
           other->serves(device.name(), *dtype);
  });
  return has_own ? std::nullopt : working;
}

void run_in_engine(const Call& call, const KernelRecord& kernel, DType working, const Work& work,
                   Tensors& results) {
  const bool direct = !work.targets.empty() && std::ranges::none_of(work.inputs, [&](auto* input) {
    return may_overlap(*input, *work.targets.front()) && !coincide(*input, *work.targets.front());
  });
  results.push_back(direct ? Tensor::share(work.targets.front())
                           : allocate_elementwise(call, work.device, work.specs->front()));
  TensorState& output = state(results.back());
  if (output.count != 0) run_tile(call, kernel, working, work.inputs, output);
}

/// The targets that a kernel can fill as they are, and new tensors for the rest.
void prepare_outputs(const Call& call, const Work& work, bool contiguous, Tensors& outputs) {
  for (const TensorSpec& spec : *work.specs) {
    TenonTensor* target = work.targets.empty() ? nullptr : work.targets[outputs.size()];
    const bool direct = target != nullptr && state(target).type() == spec.dtype &&
                        (!contiguous || state(target).is_contiguous()) &&
                        std::ranges::none_of(work.inputs, [&](const TenonTensor* input) {
                          return input != nullptr && may_overlap(*input, *target);
                        });
    outputs.push_back(direct
                          ? Tensor::share(target)
                          : allocate(call.runtime(), work.device, spec.dtype, extents(spec.shape)));
  }
}

bool run_whole(const Call& call, const KernelRecord& kernel, const Work& work, Tensors& results) {
  const bool contiguous = (kernel.flags & TENON_KERNEL_CONTIGUOUS) != 0;
  Tensors held = call.op().has(TENON_OP_ELEMENTWISE) ? conform_inputs(call, work) : Tensors();
  Borrowed inputs =
      held.empty() ? Borrowed(work.inputs.begin(), work.inputs.end()) : borrow_all(held);
  for (TenonTensor*& input : inputs) {
    if (contiguous && input != nullptr && !state(input).is_contiguous()) {
      input = held.emplace_back(copy_of(state(input))).raw();
    }
  }

  Frame frame(call.runtime(), call.op(), work.device, span_of(inputs), call.attributes().data());
  if (work.specs != nullptr) {
    prepare_outputs(call, work, contiguous, results);
    const auto is_empty = [](const Tensor& output) { return output.size() == 0; };
    if (!call.op().has(TENON_OP_EFFECTS) && std::ranges::all_of(results, is_empty)) return true;
  } else {
    frame.returned = &results;
  }
  const Borrowed outputs = borrow_all(results);
  frame.outputs = outputs.data();
  frame.output_count = outputs.size();
  frame.stream = enqueue(work.device, span_of(inputs), span_of(outputs));
  if (accepted(kernel.run(kernel.state, &frame))) return true;
  results.clear();
  return false;
}

}  // namespace

bool has_kernel(const Call& call, const DeviceState& device, const Specs* specs) {
  return std::ranges::any_of(call.entry().kernels, [&](const KernelRecord* kernel) {
    return match(*kernel, call, device, specs).has_value();
  });
}

bool run_kernels(const Call& call, const Work& work, Tensors& results) {
  // Most of an op's kernels are for other dtypes, and this test passes over them cheaply.
  const TenonDTypeSet relevant =
      call.dtype() ? (*call.dtype() | DType::float32).bits() : dtypes::all.bits();
  for (const KernelRecord* kernel : call.entry().kernels) {
    if ((kernel->dtypes & relevant) == 0) continue;
    const std::optional<DType> dtype = match(*kernel, call, work.device, work.specs);
    if (!dtype) continue;
    if (kernel->tile != nullptr) {
      run_in_engine(call, *kernel, *dtype, work, results);
      return true;
    }
    if (run_whole(call, *kernel, work, results)) return true;
  }
  return false;
}

Tensors conform_inputs(const Call& call, const Work& work) {
  const Shape& shape = work.specs->front().shape;
  Tensors inputs;
  for (TenonTensor* input : work.inputs) {
    Tensor& tensor = inputs.emplace_back(Tensor::share(input).to(work.device.name()));
    if (const DType dtype = call.dtype().value_or(tensor.dtype()); dtype != tensor.dtype()) {
      tensor = astype(tensor, dtype);
    }
    if (!equal(shape_of(*input), extents(shape))) tensor = broadcast_to(tensor, shape);
  }
  return inputs;
}

}  // namespace tenon::dispatch
