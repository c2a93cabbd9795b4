// Call: one call of an op, checked against the op's record.
#include "dispatch/call.hpp"

#include <tenon/detail/unbox.hpp>

#include "core/error.hpp"
#include "dispatch/copy.hpp"
#include "dispatch/numbers.hpp"
#include "dispatch/op_names.hpp"

namespace tenon::dispatch {

using namespace core;

namespace {

void check_own_dtypes(const TenonParameter& declared, DType dtype) {
  const DTypeSet own(declared.dtypes);
  if (declared.dtypes != 0 && !own.contains(dtype)) {
    fail(ErrorCode::dtype, "the input \"{}\" cannot be {}, only {}", declared.name, dtype,
         join(dtype_names(own)));
  }
}

}  // namespace

void fail_without_runtime(const TenonArguments& arguments) {
  fail(ErrorCode::invalid_argument,
       "{}: no input is a defined tensor; an op that needs none is called through its runtime",
       name_of(arguments.op));
}

Call::Call(Dispatcher& runtime, const OpEntry& entry, const TenonArguments& arguments,
           TensorSpan targets)
    : runtime_(runtime), entry_(entry), targets_(targets), flags_(arguments.flags) {
  if (has(TENON_CALL_BY_DEFINITION) && !op().is_defined()) {
    fail(ErrorCode::unsupported, "it has no definition in other ops");
  }
  const auto values = required_array(arguments.inputs, arguments.input_count, "inputs");
  read_inputs(values);
  for (TenonTensor* target : targets) {
    admit(checked_tensor(target, "the target"));
    check_writable(state(target));
  }
  if (arguments.attribute_count != 0 || op().attribute_count != 0) {
    bind_attributes(op().declared_attributes(),
                    required_array(arguments.attributes, arguments.attribute_count, "attributes"),
                    attributes_, store_);
  }
  if (device_ == nullptr) choose_device();

  if (op().has(TENON_OP_ELEMENTWISE)) {
    DType common = dtype_.value_or(DType::bool_);
    if (number_kind_) common = promote_with_number(runtime.settings(), common, *number_kind_);
    if (op().has(TENON_OP_FLOATING) && kind_of(common) < Kind::floating) {
      common = runtime.settings().default_dtype(Kind::floating);
    }
    dtype_ = common;
    result_dtype_ = op().result_dtype(common);
    if (number_kind_ || is_mixed_) keep_precision(values);
  }
  if (number_kind_) convert_numbers(values);
  if (op().has(TENON_OP_ELEMENTWISE)) replace_absent_inputs();
  if (dtype_ && !DTypeSet(op().dtypes).contains(*dtype_)) {
    fail(ErrorCode::dtype, "does not take {}, only {}", *dtype_,
         join(dtype_names(DTypeSet(op().dtypes))));
  }
}

void Call::read_inputs(std::span<const TenonValue> values) {
  if (!op().accepts_count(values.size())) {
    fail(ErrorCode::invalid_argument, "{} input{} not fit {}", values.size(),
         values.size() == 1 ? " does" : "s do", op().signature());
  }
  const bool elementwise = op().has(TENON_OP_ELEMENTWISE);
  bool has_host_scalar = false;
  for (const TenonValue& value : values) {
    const TenonParameter& declared =
        op().inputs[op().declared_index(inputs_.size(), values.size())];
    inputs_.push_back(nullptr);
    if (value.kind == TENON_KIND_TENSOR) {
      TensorState& tensor = checked_tensor(value.as.tensor, declared.name);
      inputs_.back() = &tensor;
      requires_grad_ = requires_grad_ || tensor.requires_grad();
      check_own_dtypes(declared, tensor.type());
      if (!dtype_) dtype_ = tensor.type();
      if (elementwise && *dtype_ != tensor.type()) {
        is_mixed_ = true;
        dtype_ = std::max(*dtype_, tensor.type());
      }
      if (elementwise && tensor.rank == 0 && tensor.place->is_host()) {
        // Like a number, it goes with tensors of any device.
        check_runtime(tensor, &runtime_);
        has_host_scalar = true;
      } else {
        admit(tensor);
      }
    } else if (is_number(value.kind)) {
      number_kind_ = std::max(number_kind_.value_or(Kind::boolean), kind_of(value.kind));
    } else if (value.kind != TENON_KIND_NONE) {
      fail(ErrorCode::invalid_argument, "the input \"{}\" must be a tensor or a number, not {}",
           declared.name, detail::describe_kind(value.kind));
    } else if ((declared.flags & TENON_PARAMETER_OPTIONAL) == 0) {
      fail(ErrorCode::invalid_argument, "the input \"{}\" is not defined", declared.name);
    }
  }
  if (is_mixed_) promote_inputs();
  while (inputs_.size() < op().input_count) inputs_.push_back(nullptr);
  if (device_ == nullptr && has_host_scalar && targets_.empty()) device_ = &runtime_.host();
}

// Starting from the highest dtype makes the result independent of the inputs' order.
void Call::promote_inputs() {
  for (TenonTensor* input : inputs_) {
    if (input != nullptr) dtype_ = promote(*dtype_, state(input).type());
  }
}

void Call::keep_precision(std::span<const TenonValue> values) {
  // It will be refused, under the dtype that the caller knows.
  if (!DTypeSet(op().dtypes).contains(*dtype_)) return;
  const Precision precision = precision_for(op(), values, *dtype_);
  dtype_ = precision.dtype;
  own_definition_ = precision.definition;
}

DType Call::dtype_for(const TenonValue& number, const TenonParameter& declared, DType base) const {
  const DType promoted = promote_with_number(
      runtime_.settings(), declared.dtypes != 0 ? DType::bool_ : base, kind_of(number.kind));
  if (declared.dtypes != 0) return promoted;
  if (own_definition_ == &op().integer_with_floating) return own_dtype(number);
  if (own_definition_ != nullptr && number.kind != TENON_KIND_COMPLEX) return real_dtype(promoted);
  const bool is_searched = op().has(TENON_OP_KEEPS_NUMBERS) && !op().has(TENON_OP_ELEMENTWISE);
  return is_searched ? dtype_for_search(number, base, promoted) : promoted;
}

void Call::admit(TensorState& tensor) {
  if (tensor.place == device_) return;
  check_runtime(tensor, &runtime_);
  if (device_ != nullptr) {
    fail(ErrorCode::invalid_argument, "the tensors are on {} and {}; move one with to()",
         device_->name(), tensor.place->name());
  }
  device_ = tensor.place;
}

void Call::choose_device() {
  const auto named = std::ranges::find(attributes_, TENON_KIND_DEVICE, &TenonValue::kind);
  device_ = &runtime_.device(named != attributes_.end() ? &named->as.device : nullptr);
}

void Call::convert_numbers(std::span<const TenonValue> values) {
  const bool elementwise = op().has(TENON_OP_ELEMENTWISE);
  const DType base = dtype_.value_or(DType::bool_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_number(values[i].kind)) continue;
    const TenonParameter& declared = op().inputs[op().declared_index(i, values.size())];
    const DType dtype = dtype_for(values[i], declared, base);
    check_own_dtypes(declared, dtype);
    Tensor& number = numbers_.emplace_back(number_tensor(runtime_, values[i], dtype));
    if (!elementwise && !device_->is_host()) number = copy_of(state(number), *device_, dtype);
    inputs_[i] = number.raw();
    if (i == 0 && !elementwise) dtype_ = dtype;
  }
}

void Call::replace_absent_inputs() {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) continue;
    const TenonValue& number = op().inputs[i].default_value;
    inputs_[i] =
        numbers_.emplace_back(number_tensor(runtime_, number, dtype_.value_or(DType::bool_))).raw();
  }
}

}  // namespace tenon::dispatch
