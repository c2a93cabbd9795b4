// Checks the kernels that take elementwise work with them: before their op, or after it.
#include <tenon/compile.hpp>
#include <tenon/ops.hpp>

#include "checks.hpp"
#include "functions.hpp"

namespace tenon::cli {
namespace {

/// A case with two more inputs for the elementwise work: a row to broadcast, and a whole operand.
struct Fused {
  Case call;
  Function function;
};

Case with_operands_like(Case call, const Values& model) {
  const double most = std::max(magnitude(model), 1.0);
  const double least = dtypes::inexact.contains(model.dtype) ? -most : 0;
  const Shape row = model.shape.empty() ? Shape{} : Shape{model.shape[-1]};
  call.inputs.push_back(random_values(model.dtype, row, least, most, 1000));
  call.inputs.push_back(random_values(model.dtype, model.shape, least, most, 1001));
  return call;
}

Tensors without_operands(const Tensors& inputs) { return {inputs.begin(), inputs.end() - 2}; }

/// It only chooses among its operands, so the op gets the same values however it is computed.
Fused with_prologue(const Case& call, const Function& op, const Outputs& /*results*/) {
  return {with_operands_like(call, call.inputs.front()), [op](const Tensors& all) {
            Tensors inputs = without_operands(all);
            inputs[0] = minimum(maximum(inputs[0], all[inputs.size()]), all.back());
            return op(inputs);
          }};
}

/// It does not magnify the rounding of the op.
Fused with_epilogue(const Case& call, const Function& op, const Outputs& results) {
  return {with_operands_like(call, results.front()), [op](const Tensors& all) {
            Tensors outputs = op(without_operands(all));
            outputs[0] = ((all[all.size() - 2] + outputs[0]) * 2) + all.back();
            return outputs;
          }};
}

struct Kind {
  bool OpKernel::* flag;
  Fused (*make)(const Case&, const Function&, const Outputs&);
  /// Whether a row of the profile is that of the op together with such work.
  bool (*names_both)(const std::string& row, const std::string& op);
};

/// Returns how many calls the plugin served with the work.
std::uint64_t check_case(Row& row, const Subject& subject, const Op& op, const Device& device,
                         const Case& call, const Kind& kind) {
  const Place host{subject.runtime, Cpu{}};
  const std::optional<Outputs> results = try_outputs_of(call_of(op, call), host, call.inputs);
  if (!results || call.inputs.empty()) return 0;
  const Fused fused = kind.make(call, call_of(op, call), *results);
  const std::optional<Outputs> expected = try_outputs_of(fused.function, host, fused.call.inputs);
  if (!expected) return 0;
  const Function compiled = compile(fused.function);
  const auto run = [&] {
    for (const Layout layout : {Layout::contiguous, Layout::transposed}) {
      ++row.cases;
      within(std::string(name_of(layout)) + " inputs", [&] {
        expect_alike(op, call,
                     outputs_of(compiled, {subject.runtime, device}, fused.call.inputs, layout),
                     *expected, "the CPU op by op", {rounding_of(op, fused.call, *expected)});
      });
    }
  };
  return subject.count_served(
      run, [&](const ProfileRow& own) { return kind.names_both(own.name, op.name); });
}

void check_kind(Row& row, const Subject& subject, const Op& op, const Device& device,
                const Kind& kind) {
  std::uint64_t served = 0;
  for (const DType dtype : subject.enabled(op.dtypes_of(device, kind.flag))) {
    row.group(op.name + ", " + to_string(dtype), [&] {
      for (const Case& call : ordinary_cases(op, dtype)) {
        within(call.text(), [&] { served += check_case(row, subject, op, device, call, kind); });
      }
    });
  }
  if (served != 0 || !row.faults.empty()) return;
  row.cases = 0;
  row.skipped = "it took none; the device needs steps for add, multiply, minimum and maximum";
}

}  // namespace

void check_prologues(Row& row, const Subject& subject, const Op& op, const Device& device) {
  const auto names_both = [](const std::string& name, const std::string& own) {
    return name.starts_with("fused(") && name.ends_with(" " + own + ")");
  };
  check_kind(row, subject, op, device, {&OpKernel::takes_program, with_prologue, names_both});
}

void check_epilogues(Row& row, const Subject& subject, const Op& op, const Device& device) {
  const auto names_both = [](const std::string& name, const std::string& own) {
    return name.starts_with(own + " + ");
  };
  check_kind(row, subject, op, device, {&OpKernel::takes_epilogue, with_epilogue, names_both});
}

}  // namespace tenon::cli
