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

const std::vector<Choice>& choices_for(const Call& call, const Specs* specs) {
  const bool by_output = !call.dtype() && specs != nullptr && !specs->empty();
  return call.entry().choices_for(by_output ? specs->front().dtype : call.dtype());
}

bool knows_arguments(const Call& call, const Choice& choice) {
  constexpr TenonTensor* absent = nullptr;
  return call.op().fits(*choice.version, call.inputs(), absent, call.attributes());
}

bool conclude(bool has_served, const Choice& choice, const Work& work, Tensors& results) {
  if (has_served) {
    work.scope.note_server(choice.kernel->plugin);
  } else {
    results.clear();
  }
  return has_served;
}

bool run_in_engine(const Call& call, const Choice& choice, const Work& work, Tensors& results) {
  const bool direct = !work.targets.empty() && std::ranges::none_of(work.inputs, [&](auto* input) {
    return may_overlap(*input, *work.targets.front()) && !coincide(*input, *work.targets.front());
  });
  results.push_back(direct ? Tensor::share(work.targets.front())
                           : allocate_elementwise(call, work.device, work.specs->front()));
  TensorState& output = state(results.back());
  if (output.count == 0) return true;
  return conclude(run_step(call, choice, work.inputs, output), choice, work, results);
}

/// Whether a kernel could overwrite an input that it has yet to read.
bool endangers_inputs(const Call& call, const KernelRecord& kernel, TensorSpan inputs,
                      const TenonTensor& target) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !may_overlap(*inputs[i], target)) continue;
    const bool may_coincide =
        ((kernel.in_place_inputs >> call.op().declared_index(i, inputs.size())) & 1) != 0;
    if (!may_coincide || inputs[i]->dtype != target.dtype ||
        !equal(shape_of(*inputs[i]), shape_of(target)) || !coincide(*inputs[i], target))
      return true;
  }
  return false;
}

/// The targets that a kernel can fill as they are, and new tensors for the rest.
void prepare_outputs(const Call& call, const KernelRecord& kernel, const Work& work,
                     Tensors& outputs) {
  const bool contiguous = (kernel.flags & TENON_KERNEL_CONTIGUOUS) != 0;
  for (const TensorSpec& spec : *work.specs) {
    TenonTensor* target = work.targets.empty() ? nullptr : work.targets[outputs.size()];
    const bool direct = target != nullptr && state(target).type() == spec.dtype &&
                        (!contiguous || state(target).is_contiguous()) &&
                        !endangers_inputs(call, kernel, work.inputs, *target);
    outputs.push_back(direct
                          ? Tensor::share(target)
                          : allocate(call.runtime(), work.device, spec.dtype, extents(spec.shape)));
  }
}

bool run_whole(const Call& call, const Choice& choice, const Work& work, Tensors& results) {
  const KernelRecord& kernel = *choice.kernel;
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
  frame.show_as(*choice.version);
  if (work.specs != nullptr) {
    prepare_outputs(call, kernel, work, results);
    const auto is_empty = [](const Tensor& output) { return output.size() == 0; };
    if (!call.op().has(TENON_OP_EFFECTS) && std::ranges::all_of(results, is_empty)) return true;
  } else {
    frame.returned = &results;
  }
  const Borrowed outputs = borrow_all(results);
  frame.prepare_kernel(span_of(inputs), span_of(outputs));
  return conclude(accepted(kernel.run(kernel.state, &frame)), choice, work, results);
}

}  // namespace

bool has_kernel(const Call& call, const DeviceState& device, const Specs* specs) {
  return std::ranges::any_of(choices_for(call, specs), [&](const Choice& choice) {
    return choice.kernel->runs_on(device) && knows_arguments(call, choice);
  });
}

bool has_only_older_kernels(const Call& call, const Specs* specs) {
  return !has_kernel(call, call.device(), specs) &&
         std::ranges::any_of(choices_for(call, specs), [&](const Choice& choice) {
           return choice.kernel->runs_on(call.device());
         });
}

bool run_kernels(const Call& call, const Work& work, Tensors& results) {
  for (const Choice& choice : choices_for(call, work.specs)) {
    if (!choice.kernel->runs_on(work.device) || !knows_arguments(call, choice)) continue;
    if (choice.kernel->is_step() ? run_in_engine(call, choice, work, results)
                                 : run_whole(call, choice, work, results)) {
      return true;
    }
  }
  return false;
}

Tensors conform_inputs(const Call& call, const Work& work) {
  const Shape& shape = work.specs->front().shape;
  Tensors inputs;
  for (TenonTensor* input : work.inputs) {
    const bool is_condition = call.op().is_condition(inputs.size(), work.inputs.size());
    Tensor& tensor = inputs.emplace_back(Tensor::share(input).to(work.device.name()));
    if (const DType dtype = call.dtype().value_or(tensor.dtype());
        !is_condition && dtype != tensor.dtype()) {
      tensor = astype(tensor, dtype);
    }
    if (!equal(shape_of(*input), extents(shape))) tensor = broadcast_to(tensor, shape);
  }
  return inputs;
}

}  // namespace tenon::dispatch
