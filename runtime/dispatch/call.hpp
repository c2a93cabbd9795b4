// Call: one call of an op, checked against the op's record.
#pragma once

#include "dispatch/frame.hpp"
#include "dispatch/tables.hpp"

namespace tenon::dispatch {

[[noreturn]] void fail_without_runtime(const TenonArguments& arguments);

/// The runtime that a call names, or else that of its first tensor.
inline Dispatcher& runtime_of(const TenonArguments& arguments, TensorSpan targets) {
  if (arguments.runtime != nullptr) return Dispatcher::of(arguments.runtime);
  for (std::size_t i = 0; arguments.inputs != nullptr && i < arguments.input_count; ++i) {
    const TenonValue& input = arguments.inputs[i];
    if (input.kind == TENON_KIND_TENSOR && input.as.tensor != nullptr) {
      return Dispatcher::of(input.as.tensor->runtime);
    }
  }
  if (targets.empty() || targets.front() == nullptr) fail_without_runtime(arguments);
  return Dispatcher::of(targets.front()->runtime);
}

class Call {
 public:
  /// Checks the inputs and attributes, promotes, and makes tensors of the numbers. `targets` are
  /// the existing tensors to write into, if any. It borrows from all that it is given.
  Call(Dispatcher& runtime, const OpEntry& entry, const TenonArguments& arguments,
       TensorSpan targets);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() = default;

  [[nodiscard]] Dispatcher& runtime() const noexcept { return runtime_; }
  [[nodiscard]] const OpEntry& entry() const noexcept { return entry_; }
  [[nodiscard]] const OpRecord& op() const noexcept { return *entry_.op; }
  [[nodiscard]] core::DeviceState& device() const noexcept { return *device_; }
  /// Null for an absent one. An elementwise op's 0-d inputs may be on the host, not the device.
  [[nodiscard]] TensorSpan inputs() const noexcept { return span_of(inputs_); }
  [[nodiscard]] std::span<const TenonValue> attributes() const noexcept {
    return {attributes_.data(), attributes_.size()};
  }
  [[nodiscard]] TensorSpan targets() const noexcept { return targets_; }
  /// The dtype of the first input, or that in which an elementwise op computes; none without
  /// inputs.
  [[nodiscard]] std::optional<DType> dtype() const noexcept { return dtype_; }
  /// What an elementwise call gives.
  [[nodiscard]] DType result_dtype() const noexcept { return result_dtype_; }
  /// Whether it computes in a wider dtype than that, for the sake of a number.
  [[nodiscard]] bool is_widened() const noexcept {
    return op().has(TENON_OP_ELEMENTWISE) && result_dtype_ != op().result_dtype(*dtype_);
  }
  /// If set, the elementwise op's definition for these inputs as they are, which must be used.
  [[nodiscard]] const TenonCallback* own_definition() const noexcept { return own_definition_; }
  [[nodiscard]] bool any_input_requires_grad() const noexcept { return requires_grad_; }
  /// Whether the caller gave this TENON_CALL flag.
  [[nodiscard]] bool has(std::uint32_t flag) const noexcept { return (flags_ & flag) != 0; }

 private:
  void read_inputs(std::span<const TenonValue> values);
  void promote_inputs();
  void keep_precision(std::span<const TenonValue> values);
  [[nodiscard]] DType dtype_for(const TenonValue& number, const TenonParameter& declared,
                                DType base) const;
  void admit(core::TensorState& tensor);
  void choose_device();
  void convert_numbers(std::span<const TenonValue> values);
  void replace_absent_inputs();

  Dispatcher& runtime_;
  const OpEntry& entry_;
  TensorSpan targets_;
  std::uint64_t flags_;
  core::DeviceState* device_ = nullptr;
  std::optional<DType> dtype_;
  std::optional<core::Kind> number_kind_;  // The highest among the inputs.
  DType result_dtype_{};
  const TenonCallback* own_definition_ = nullptr;
  bool is_mixed_ = false;
  bool requires_grad_ = false;
  Borrowed inputs_;
  Tensors numbers_;
  Values attributes_;
  ValueStore store_;
};

}  // namespace tenon::dispatch
