// Checks what kernels and definitions compute: in every layout, and against every other way to get
// the same result.
#include <algorithm>

#include "checks.hpp"
#include "comparison.hpp"
#include "trial.hpp"

namespace tenon::cli {
namespace {

DType widest_of_kind(DType dtype) {
  if (dtypes::signed_integer.contains(dtype)) return DType::int64;
  if (dtypes::unsigned_integer.contains(dtype)) return DType::uint64;
  if (dtypes::floating.contains(dtype)) return DType::float64;
  return dtypes::complex.contains(dtype) ? DType::complex128 : dtype;
}

/// One case of an op, computed in one way.
class Examination {
 public:
  /// `flags` are those of TenonArguments.
  Examination(Row& row, const Subject& subject, const Op& op, const Device& device,
              const Case& call, std::uint32_t flags)
      : row_(row),
        subject_(subject),
        op_(op),
        place_{subject.runtime, device},
        case_(call),
        flags_(flags) {}

  /// Whether the dtype is `promised` by a kernel or only accepted by the op's record.
  void run(DType dtype, bool promised) {
    std::optional<Trial> trial;
    try {
      trial.emplace(place_, op_, case_, flags_);
      outputs_ = trial->run();
    } catch (const Error& error) {
      if (!promised && subject_.lacks_optional_kernel(error)) {
        row_.skipped = without_optional_kernel;
        return;
      }
      if (may_refuse(error, promised)) return;
      throw;
    } catch (const Fault& fault) {
      throw Fault(Arrangement{}.text() + ": " + fault.what());
    }
    ++row_.cases;
    const Outputs again = trial->run({.fill = Guarded::Fill::other_target});
    expect_all_written(outputs_, again);
    if (!op_.effects) compare(again, outputs_, "the same call before", {});
    for (const Arrangement& arrangement : arrangements(*trial)) {
      within(arrangement.text(), [&] { compare_arranged(*trial, arrangement); });
    }
    if (op_.effects) return;
    if (is_definition_on_device() && case_.kind < Case::special) compare_with_definition();
    if (flags_ != 0) return;
    // The phase of a complex power with a huge exponent depends on digits that no input has.
    const bool is_ill_conditioned =
        op_.name == "pow" && dtypes::complex.contains(dtype) && case_.kind == Case::edge;
    if (!is_ill_conditioned) compare_with_cpu();
    // Beyond the sample's range a definition may overflow, and a wider dtype may not.
    if (op_.defined && case_.kind < Case::special) compare_with_definition();
    if (case_.kind < Case::edge) compare_with_wider(dtype);
    if (op_.elementwise && case_.kind == Case::declared) compare_with_promoted(dtype);
  }

 private:
  [[nodiscard]] bool is_definition_on_device() const {
    return flags_ != 0 && place_.device != Cpu{};
  }

  [[nodiscard]] bool may_refuse(const Error& error, bool promised) const {
    if (error.code() == ErrorCode::plugin || error.code() == ErrorCode::foreign) return false;
    // Enabled inputs may give a result that the config forbids.
    if (std::string_view(error.what()).ends_with("/dtypes/disabled")) return true;
    if (is_definition_on_device()) return !attempt({place_.runtime, Cpu{}}, case_, flags_);
    if (!promised && (error.code() == ErrorCode::dtype || error.code() == ErrorCode::unsupported)) {
      return true;
    }
    // An elementwise op takes every shape.
    const bool must_run =
        op_.elementwise ? case_.kind < Case::special : case_.kind == Case::declared;
    return !must_run && !on_cpu();
  }

  /// The outputs from another way to compute, unless it refuses the call.
  [[nodiscard]] std::optional<Outputs> attempt(const Place& place, const Case& call,
                                               std::uint32_t flags = 0) const {
    try {
      return Trial(place, op_, call, flags).run();
    } catch (const Error&) {
      return {};
    }
  }

  /// From the CPU without the plugin, or else with it, unless that is the kernel under test.
  [[nodiscard]] std::optional<Outputs> on_cpu() const {
    std::optional<Outputs> outputs;
    if (subject_.reference && !op_.is_own) outputs = attempt({*subject_.reference, Cpu{}}, case_);
    if (!outputs && place_.device != Cpu{}) outputs = attempt({place_.runtime, Cpu{}}, case_);
    return outputs;
  }

  [[nodiscard]] std::int64_t largest_input() const {
    std::int64_t count = 0;
    for (const Values& input : case_.inputs) count = std::max(count, count_of(input.shape));
    return count;
  }

  /// Those in which the runtime makes outputs come last, as an overrun would harm its memory.
  [[nodiscard]] std::vector<Arrangement> arrangements(const Trial& trial) const {
    using enum Layout;
    if (case_.kind == Case::equal_rows)
      return {{broadcast, broadcast}, {broadcast}, {contiguous, broadcast}};
    if (largest_input() > 4096) return {{transposed, transposed}, {reversed, padded, stepped}};
    std::vector<Arrangement> all;
    for (const Layout layout : std::span(writable_layouts).subspan(1)) {
      if (case_.kind == Case::declared) {
        all.insert(all.end(), {{layout, layout}, {contiguous, contiguous, layout}});
        if (case_.inputs.size() > 1) all.insert(all.end(), {{layout}, {contiguous, layout}});
      }
      all.push_back({layout, layout, layout});
    }
    all.push_back({.targets = Arrangement::allocated});
    if (trial.can_run_in_place()) all.push_back({.targets = Arrangement::in_place});
    return all;
  }

  void compare_arranged(const Trial& trial, const Arrangement& arrangement) {
    Outputs actual;
    try {
      actual = trial.run(arrangement);
    } catch (const Error& error) {
      // Not every layout can be viewed in every way.
      const bool refused =
          error.code() == ErrorCode::shape || error.code() == ErrorCode::invalid_argument;
      if (refused && op_.kernels.empty() && !op_.elementwise) return;
      throw;
    }
    ++row_.cases;
    if (op_.effects) return;
    compare(actual, outputs_, "the contiguous call",
            op_.elementwise ? Likeness{} : within_rounding());
  }

  void compare_with_cpu() {
    const std::optional<Outputs> expected = on_cpu();
    if (!expected) return;
    ++row_.cases;
    Likeness likeness = within_rounding();
    likeness.signed_zeros = op_.elementwise;
    compare(outputs_, *expected, place_.device == Cpu{} ? "the CPU without the plugin" : "the CPU",
            likeness);
  }

  void compare_with_definition() {
    ++row_.cases;
    const Trial trial({place_.runtime, Cpu{}}, op_, case_, TENON_CALL_BY_DEFINITION);
    compare(outputs_, trial.run(), flags_ != 0 ? "the CPU" : "the definition", within_rounding());
  }

  void compare_with_wider(DType dtype) {
    // Its result is defined by the dtype's own precision.
    if (op_.name == "nextafter") return;
    const DType wide = widest_of_kind(dtype);
    if (wide == dtype || case_.inputs.empty()) return;
    Case widened = case_;
    for (Values& input : widened.inputs) {
      if (input.dtype == dtype) input = converted(input, wide);
    }
    std::optional<Outputs> expected = attempt({place_.runtime, Cpu{}}, widened);
    if (!expected || expected->size() != outputs_.size()) return;
    ++row_.cases;
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      (*expected)[k] = converted((*expected)[k], outputs_[k].dtype);
    }
    compare(outputs_, *expected, to_string(wide), within_rounding());
  }

  /// An engine casts a narrower input as it goes, which must be as if it had been cast before.
  void compare_with_promoted(DType dtype) {
    if (case_.inputs.size() < 2 || !dtypes::inexact.contains(dtype)) return;
    if (subject_.disabled_dtypes.contains(DType::int8)) return;
    Case mixed = case_;
    mixed.inputs.back() = converted(mixed.inputs.back(), DType::int8);
    Case promoted = mixed;
    promoted.inputs.back() = converted(mixed.inputs.back(), dtype);
    const std::optional<Outputs> expected = attempt(place_, promoted);
    if (!expected) return;
    ++row_.cases;
    // A real factor or divisor meets each part by itself, which rounds less.
    const Likeness likeness = dtypes::complex.contains(dtype) ? within_rounding() : Likeness{};
    within("with an int8 input", [&] {
      expect_alike(op_, mixed, Trial(place_, op_, mixed).run(), *expected, "the same in one dtype",
                   likeness);
    });
  }

  [[nodiscard]] Likeness within_rounding() const { return {rounding_of(op_, case_, outputs_)}; }

  void compare(const Outputs& actual, const Outputs& expected, const std::string& source,
               const Likeness& likeness) const {
    expect_alike(op_, case_, actual, expected, source, likeness);
  }

  Row& row_;
  const Subject& subject_;
  const Op& op_;
  Place place_;
  const Case& case_;
  std::uint32_t flags_;
  Outputs outputs_;  // With everything contiguous.
};

void examine(Row& row, const Subject& subject, const Op& op, const Device& device, DTypeSet tried,
             DTypeSet promised, std::uint32_t flags) {
  for (const DType dtype : subject.enabled(DTypeSet(tried.bits() & op.dtypes.bits()))) {
    row.group(op.name + ", " + to_string(dtype), [&] {
      for (const Case& call : cases_of(op, dtype)) {
        within(call.text(), [&] {
          Examination(row, subject, op, device, call, flags).run(dtype, promised.contains(dtype));
        });
      }
    });
  }
}

}  // namespace

void check_kernels(Row& row, const Subject& subject, const Op& op, const Device& device) {
  DTypeSet promised;
  for (const OpKernel& kernel : op.kernels) {
    if (kernel.is_own && kernel.device_type == device.type()) promised = promised | kernel.dtypes;
  }
  const DTypeSet served = op.dtypes_of(device, &OpKernel::is_own);
  if (subject.enabled(served).empty()) row.skipped = "the config disables all its dtypes";
  examine(row, subject, op, device, served, promised, 0);
  if (row.faults.empty()) check_service(row, subject, op, device);
}

void check_definition(Row& row, const Subject& subject, const Op& op) {
  examine(row, subject, op, subject.chosen_device, dtypes::all, {}, TENON_CALL_BY_DEFINITION);
}

}  // namespace tenon::cli
