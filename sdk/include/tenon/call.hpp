// Calling any op by its name.
#pragma once

#include <tenon/c/call.h>

#include <initializer_list>
#include <span>
#include <string>
#include <tenon/detail/light.hpp>
#include <tenon/value.hpp>
#include <vector>

namespace tenon {

/// The inputs of a call by name: tensors and numbers in braces, or a std::vector of tensors, which
/// it borrows. Use it for parameters only.
class Inputs {
 public:
  Inputs() = default;
  Inputs(std::initializer_list<Operand> operands) : values_(operands.size()) {
    TenonValue* next = values_.data();
    for (const Operand& operand : operands) operand.store(*next++);
  }
  Inputs(const std::vector<Tensor>& tensors)
      : values_(tensors, [](const Tensor& tensor) { return detail::box(tensor); }) {}

  [[nodiscard]] std::span<const TenonValue> raw() const noexcept { return values_; }

 private:
  detail::Array<TenonValue> values_;
};

/// Where an op writes its result, if not to a new tensor: `add(a, b, {.out = sum})`.
struct Into {
  Tensor out{};
};

namespace detail {

/// A string literal as a template argument.
template <std::size_t size>
struct Name {
  constexpr Name(const char (&literal)[size]) {
    for (std::size_t i = 0; i < size; ++i) text[i] = literal[i];
  }
  char text[size] = {};
};

template <Name name>
TenonOpId op_id() {
  // Interning twice does no harm, whereas a fork could inherit a static's guard locked.
  static constinit TenonOpId known = 0;
  TenonOpId id = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (id == 0) [[unlikely]] {
    id = result_of<tenon_op_id>(name.text);
    __atomic_store_n(&known, id, __ATOMIC_RELAXED);
  }
  return id;
}

inline TenonArguments arguments(TenonRuntime* runtime, TenonOpId op,
                                std::span<const TenonValue> inputs,
                                std::span<const TenonAttribute> attributes) noexcept {
  return {sizeof(TenonArguments), runtime,           op, inputs.data(), inputs.size(),
          attributes.data(),      attributes.size(), 0};
}

inline Tensor call_one(const TenonArguments& call, const Tensor& out = {}) {
  if (!out.defined()) return Tensor::adopt(result_of<tenon_call>(&call));
  TenonTensor* target = out.raw();
  check(tenon_call_into(&call, &target, 1));
  return out;
}

inline std::vector<Tensor> call_list(const TenonArguments& call) {
  TenonTensorList list = result_of<tenon_call_list>(&call);
  const Owner owner(&list, tenon_tensor_list_release);
  std::vector<Tensor> tensors(list.count);
  for (std::size_t i = 0; i < list.count; ++i) tensors[i] = Tensor::share(list.tensors[i]);
  return tensors;
}

/// Inputs or attributes in braces, or anywhere else in a row.
template <class T>
struct List : std::span<const T> {
  List() = default;
  List(std::initializer_list<T> members) noexcept : std::span<const T>(members) {}
  List(std::span<const T> members) noexcept : std::span<const T>(members) {}
};

/// Calls an op whose name is known at compile time, without allocating.
template <Name name>
Tensor invoke(List<TenonValue> inputs, List<TenonAttribute> attributes = {},
              const Tensor& out = {}) {
  return call_one(arguments(nullptr, op_id<name>(), inputs, attributes), out);
}

/// The same for an op with several outputs.
template <Name name>
std::vector<Tensor> invoke_list(List<TenonValue> inputs, List<TenonAttribute> attributes = {}) {
  return call_list(arguments(nullptr, op_id<name>(), inputs, attributes));
}

/// The same for an op without inputs.
template <Name name>
Tensor create(TenonRuntime* runtime, List<TenonAttribute> attributes) {
  return call_one(arguments(runtime, op_id<name>(), {}, attributes));
}

template <class... Operands>
Tensor call_elementwise(TenonOpId op, const Into& into, const Operands&... operands) {
  TenonValue inputs[sizeof...(Operands)];
  TenonValue* next = inputs;
  (static_cast<const Operand&>(operands).store(*next++), ...);
  return call_one(arguments(nullptr, op, inputs, {}), into.out);
}

/// The same for an elementwise op without attributes.
template <Name name, class... Operands>
Tensor elementwise(const Into& into, const Operands&... operands) {
  return call_elementwise(op_id<name>(), into, operands...);
}

inline Array<TenonAttribute> box(const Attributes& attributes) {
  return {attributes, [](const Attribute& attribute) {
            return TenonAttribute{whole_text(attribute.name), attribute.value.raw()};
          }};
}

/// The C handles of some tensors, borrowed.
inline Array<TenonTensor*> handles(const std::vector<Tensor>& tensors) {
  return {tensors, [](const Tensor& tensor) { return tensor.raw(); }};
}

inline std::vector<Tensor> call_by_name(TenonRuntime* runtime, const std::string& op,
                                        const Inputs& inputs, const Attributes& attributes) {
  return call_list(
      arguments(runtime, result_of<tenon_op_id>(whole_text(op)), inputs.raw(), box(attributes)));
}

}  // namespace detail

/// Calls an op of the inputs' runtime, and returns its outputs.
inline std::vector<Tensor> call(const std::string& op, const Inputs& inputs,
                                const Attributes& attributes = {}) {
  return detail::call_by_name(nullptr, op, inputs, attributes);
}

/// Calls an op and writes its outputs into existing tensors, which may overlap the inputs.
inline void call_into(const std::vector<Tensor>& targets, const std::string& op,
                      const Inputs& inputs, const Attributes& attributes = {}) {
  const auto boxed = detail::box(attributes);
  const TenonArguments call = detail::arguments(
      nullptr, detail::result_of<tenon_op_id>(detail::whole_text(op)), inputs.raw(), boxed);
  check(tenon_call_into(&call, detail::handles(targets).data(), targets.size()));
}

}  // namespace tenon
