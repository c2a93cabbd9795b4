// One case of an op in one place, run between guard bytes in any arrangement of its tensors.
#include "trial.hpp"

#include <algorithm>

namespace tenon::cli {
namespace {

std::vector<Tensor> tensors_of(const std::vector<Guarded>& all) {
  std::vector<Tensor> tensors(all.size());
  std::ranges::transform(all, tensors.begin(), &Guarded::tensor);
  return tensors;
}

}  // namespace

std::string Arrangement::text() const {
  std::string result = name_of(first_input);
  if (other_inputs != first_input) result += std::string(" and ") + name_of(other_inputs);
  if (targets == allocated) return result + " inputs, new outputs";
  if (targets == in_place) return result + " inputs, in place";
  return result + " inputs, " + name_of(target) + " targets";
}

Trial::Trial(Place place, const Op& op, const Case& call, std::uint32_t flags)
    : place_(std::move(place)), op_(op), case_(call), flags_(flags) {
  for (const Tensor& output : invoke(place_inputs({}), {}, flags | TENON_CALL_SHAPES_ONLY)) {
    outputs_.push_back({output.shape(), output.dtype()});
  }
}

bool Trial::can_run_in_place() const {
  return op_.elementwise && outputs_.front().shape == case_.inputs.front().shape &&
         outputs_.front().dtype == case_.inputs.front().dtype;
}

std::vector<Values> Trial::run(const Arrangement& arrangement) const {
  const std::vector<Guarded> inputs = place_inputs(arrangement);
  const bool in_place = arrangement.targets == Arrangement::in_place;
  std::vector<Guarded> targets;
  if (in_place) targets.push_back(inputs.front());
  for (const auto& [shape, dtype] : outputs_) {
    if (arrangement.targets != Arrangement::guarded) break;
    targets.emplace_back(place_, dtype, shape, arrangement.target, arrangement.fill);
  }

  std::vector<Values> results;
  for (const Tensor& output : invoke(inputs, targets, flags_)) {
    results.push_back(read_values(output));
  }
  for (const Guarded& target : targets) {
    results.push_back(target.read("output " + std::to_string(results.size())));
  }
  for (std::size_t i = in_place ? 1 : 0; i < inputs.size(); ++i) {
    inputs[i].expect_unchanged("input " + std::to_string(i));
  }
  return results;
}

std::vector<Guarded> Trial::place_inputs(const Arrangement& arrangement) const {
  std::vector<Guarded> inputs;
  inputs.reserve(case_.inputs.size());
  for (const Values& values : case_.inputs) {
    inputs.emplace_back(place_, values,
                        inputs.empty() ? arrangement.first_input : arrangement.other_inputs);
  }
  return inputs;
}

std::vector<Tensor> Trial::invoke(const std::vector<Guarded>& inputs,
                                  const std::vector<Guarded>& targets, std::uint32_t flags) const {
  Attributes attributes = case_.attributes;
  if (!op_.device_attribute.empty()) {
    std::erase_if(attributes, [&](const Attribute& a) { return a.name == op_.device_attribute; });
    attributes.emplace_back(op_.device_attribute, place_.device);
  }
  const Inputs operands(tensors_of(inputs));
  const auto boxed = detail::box(attributes);
  TenonArguments call =
      detail::arguments(place_.runtime.raw(), detail::result_of<tenon_op_id>(op_.name.c_str()),
                        operands.raw(), boxed);
  call.flags = flags;
  if (targets.empty()) return detail::call_list(call);
  check(tenon_call_into(&call, detail::handles(tensors_of(targets)).data(), targets.size()));
  return {};
}

}  // namespace tenon::cli
