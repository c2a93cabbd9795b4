// Checks that vmap of an op gives what a loop does, whichever of its inputs are mapped.
#include <tenon/tenon.hpp>

#include "checks.hpp"
#include "samples.hpp"

namespace tenon::cli {
namespace {

/// No sample's axis should be as long by chance, or a rule could confuse the two unnoticed.
constexpr std::int64_t batch_size = 7;

/// Numbers that the op takes as it takes the sample's, and that differ between members.
Tensor member_like(const Tensor& x, std::int64_t member) {
  if (dtypes::inexact.contains(x.dtype())) return x * (1 - (static_cast<double>(member) / 256));
  return x.ndim() != 0 && x.dtype() != DType::uint8 ? roll(x, member, 0) : x;
}

void expect_close(const Tensor& batched, const Tensor& looped, std::size_t output,
                  const std::string& mapped) {
  const double rtol = real_dtype(looped.dtype()) == DType::float64 ? 1e-9 : 1e-3;
  if (batched.shape() == looped.shape() && batched.dtype() == looped.dtype() &&
      all(dtypes::inexact.contains(looped.dtype())
              ? isclose(batched, looped, {.rtol = rtol, .atol = rtol, .equal_nan = true})
              : equal(batched, looped))
          .item<bool>()) {
    return;
  }
  throw Fault("with " + mapped + " mapped, output " + std::to_string(output) +
              " differs from a loop's");
}

/// Maps the inputs from `first` up to `end`.
void compare_with_loop(const Function& function, const Tensors& inputs, std::size_t first,
                       std::size_t end) {
  const auto with = [&](const Tensors& mapped) {
    Tensors all = inputs;
    std::ranges::copy(mapped, all.begin() + static_cast<std::ptrdiff_t>(first));
    return function(all);
  };
  std::vector<Tensors> slices(end - first);
  std::vector<Tensors> results;
  for (std::int64_t member = 0; member < batch_size; ++member) {
    Tensors mapped;
    for (std::size_t i = first; i < end; ++i)
      mapped.push_back(slices[i - first].emplace_back(member_like(inputs[i], member)));
    const Tensors outputs = with(mapped);
    results.resize(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      // Results whose size depends on the data cannot be stacked.
      if (member != 0 && outputs[i].shape() != results[i].front().shape()) return;
      results[i].push_back(outputs[i]);
    }
  }
  Tensors batches(slices.size());
  std::ranges::transform(slices, batches.begin(),
                         [](const Tensors& parts) { return stack(parts); });
  const Tensors batched = vmap(with)(batches);
  for (std::size_t i = 0; i < batched.size(); ++i) {
    expect_close(batched[i], stack(results[i]), i,
                 end - first == inputs.size() ? "every input" : "input " + std::to_string(first));
  }
}

}  // namespace

void check_batches(Row& row, const Subject& subject, const Op& op) {
  if (op.effects || op.name == "empty_like") {
    row.skipped = "equal calls of it may differ";
    return;
  }
  check_samples(row, subject, op, false, [](const Function& function, const Tensors& inputs) {
    compare_with_loop(function, inputs, 0, inputs.size());
    for (std::size_t i = 0; inputs.size() > 1 && i < inputs.size(); ++i)
      compare_with_loop(function, inputs, i, i + 1);
  });
}

}  // namespace tenon::cli
