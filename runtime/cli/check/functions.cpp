// Functions of several ops, run on given values between guard bytes.
#include "functions.hpp"

#include <tenon/ops/conversion.hpp>

namespace tenon::cli {

Function call_of(const Op& op, const Case& call) {
  return [&](const Tensors& inputs) { return tenon::call(op.name, inputs, call.attributes); };
}

Outputs outputs_of(const Function& function, const Place& place, std::span<const Values> inputs,
                   Layout layout) {
  std::vector<Guarded> guarded;
  guarded.reserve(inputs.size());
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (const Values& values : inputs)
    tensors.push_back(guarded.emplace_back(place, values, layout).tensor());
  Outputs outputs;
  std::ranges::transform(function(tensors), std::back_inserter(outputs), read_values);
  for (std::size_t i = 0; i < guarded.size(); ++i)
    guarded[i].expect_unchanged("input " + std::to_string(i));
  return outputs;
}

std::optional<Outputs> try_outputs_of(const Function& function, const Place& place,
                                      std::span<const Values> inputs) {
  try {
    return outputs_of(function, place, inputs);
  } catch (const Error&) {
    return {};
  }
}

Tensor frozen(const Place& place, const Values& values) {
  return freeze(Guarded(place, values, Layout::contiguous).tensor());
}

}  // namespace tenon::cli
