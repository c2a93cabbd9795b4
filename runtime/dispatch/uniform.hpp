// The short way for the commonest call, which leaves nothing to promote, broadcast or choose.
#pragma once

#include "core/profile_scope.hpp"
#include "dispatch/elementwise.hpp"
#include "dispatch/numbers.hpp"

namespace tenon::dispatch {

/// An elementwise op without attributes, on numbers and on contiguous tensors of one shape, dtype
/// and device, whose first choice is a step in that dtype. It runs the program that the
/// general way would build, at half the cost.
class UniformCall {
 public:
  UniformCall(const TenonRuntime& runtime, const OpEntry& entry,
              const TenonArguments& arguments) noexcept
      : op_(entry.op), values_(arguments.inputs, arguments.input_count) {
    const OpRecord& op = *entry.op;
    if ((op.flags & (TENON_OP_ELEMENTWISE | TENON_OP_PREDICATE | TENON_OP_REAL_VALUED)) !=
            TENON_OP_ELEMENTWISE ||
        arguments.flags != 0 || arguments.attribute_count + op.attribute_count != 0 ||
        values_.data() == nullptr || values_.size() != op.input_count ||
        values_.size() > most_inputs) {
      return;
    }
    core::Kind least = op.has(TENON_OP_FLOATING) ? core::Kind::floating : core::Kind::boolean;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const TenonValue& value = values_[i];
      if (op.inputs[i].dtypes != 0) return;
      if (value.kind == TENON_KIND_TENSOR) {
        inputs_[i] = value.as.tensor;
        if (!admit(value.as.tensor)) return;
      } else {
        if (!core::is_number(value.kind)) return;
        least = std::max(least, core::kind_of(value.kind));
        has_numbers_ = true;
      }
    }
    if (first_ == nullptr || first_->runtime != &runtime || core::kind_of(first_->type()) < least ||
        !DTypeSet(op.dtypes).contains(first_->type())) {
      return;
    }
    if (has_numbers_ && !takes_numbers()) return;
    for (const Choice& choice : entry.choices_for(first_->type())) {
      if (!choice.kernel->runs_on(device())) continue;
      if (choice.kernel->is_step() && choice.working == first_->type()) kernel_ = choice.kernel;
      return;
    }
  }

  /// Whether the call is such a one. If not, it may be wrong, which the general way will report.
  explicit operator bool() const noexcept { return kernel_ != nullptr; }
  [[nodiscard]] bool any_input_requires_grad() const noexcept { return requires_grad_; }
  [[nodiscard]] core::DeviceState& device() const noexcept { return *first_->place; }
  /// Valid after `run`.
  [[nodiscard]] TensorSpan inputs() const noexcept { return {inputs_, values_.size()}; }

  /// The result is a new tensor, or else `reused`: an input whose memory nothing else shares.
  /// It is not `defined` if the engine declines.
  [[nodiscard]] Tensor run(TenonTensor* reused = nullptr) {
    if (first_->runtime->profiler()->is_on()) [[unlikely]] {
      return compute_profiled(reused);
    }
    return compute(reused);
  }

 private:
  static constexpr std::size_t most_inputs = 3;

  [[gnu::cold, gnu::noinline]] Tensor compute_profiled(TenonTensor* reused) {
    core::ProfileScope scope(*first_->runtime, op_->name, device());
    Tensor result = compute(reused);
    scope.note_server(kernel_->plugin);
    if (result.defined()) scope.finish(inputs(), std::array{result.raw()});
    return result;
  }

  [[gnu::always_inline]] Tensor compute(TenonTensor* reused) {
    static constexpr std::int32_t operands[most_inputs] = {0, 1, 2};
    for (std::size_t i = 0; has_numbers_ && i < values_.size(); ++i) {
      if (inputs_[i] != nullptr) continue;
      numbers_[i] = number_tensor(*first_->runtime, values_[i], first_->type());
      inputs_[i] = numbers_[i].raw();
    }
    Tensor result = reused != nullptr ? Tensor::share(reused)
                                      : core::allocate(*first_->runtime, device(), first_->type(),
                                                       core::shape_of(*first_));
    const TenonStep step{
        kernel_, nullptr, operands, static_cast<std::int32_t>(values_.size()), first_->dtype, op_};
    if (!run_program(device(), inputs(), {&step, 1}, result.raw())) [[unlikely]] {
      result = {};
    }
    return result;
  }

  [[nodiscard]] bool takes_numbers() const noexcept {
    const DType dtype = first_->type();
    if (dtypes::complex.contains(dtype) && op_->complex_with_real.function != nullptr) return false;
    return std::ranges::all_of(values_, [dtype](const TenonValue& value) {
      return value.kind == TENON_KIND_TENSOR || suits(value, dtype);
    });
  }

  bool admit(TenonTensor* tensor) noexcept {
    if (tensor == nullptr) return false;
    const core::TensorState& x = core::state(tensor);
    if (!x.is_contiguous() || x.count == 0 || x.storage == nullptr || x.is_placeholder)
      return false;
    requires_grad_ = requires_grad_ || x.requires_grad();
    if (first_ == nullptr) first_ = &x;
    return first_ == &x || (x.dtype == first_->dtype && x.place == first_->place &&
                            core::equal(core::shape_of(x), core::shape_of(*first_)));
  }

  const OpRecord* op_;
  std::span<const TenonValue> values_;
  const core::TensorState* first_ = nullptr;
  const KernelRecord* kernel_ = nullptr;
  bool requires_grad_ = false;
  bool has_numbers_ = false;
  TenonTensor* inputs_[most_inputs] = {};
  Tensor numbers_[most_inputs];
};

}  // namespace tenon::dispatch
