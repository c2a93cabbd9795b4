// The arguments of ops: numbers, operands and attributes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <tenon/detail/box.hpp>
#include <utility>
#include <vector>

namespace tenon {

/// A C++ number that remembers its kind (bool, integer, floating or complex), but not its width.
class Scalar {
 public:
  template <Element T>
  Scalar(const T& number) noexcept : value_(detail::box(number)) {}
  explicit Scalar(const TenonValue& value) noexcept : value_(value) {}

  [[nodiscard]] const TenonValue& raw() const noexcept { return value_; }

 private:
  TenonValue value_;
};

/// An input of an op: a tensor, which it borrows, or a number. Use it for parameters only.
class Operand {
 public:
  /// None, for an optional input.
  Operand() = default;
  Operand(const Tensor& tensor) noexcept : tensor_(tensor.raw()) {}
  Operand(const Scalar& number) noexcept : number_(number.raw()) {}
  template <Element T>
  Operand(const T& number) noexcept : number_(detail::box(number)) {}

  /// Writes the C form in place: a box that is copied just after it is filled stalls the processor.
  void store(TenonValue& box) const noexcept {
    if (tensor_ == nullptr) {
      box = number_;
    } else {
      box.kind = TENON_KIND_TENSOR;
      box.as.tensor = tensor_;
    }
  }
  [[nodiscard]] TenonValue raw() const noexcept {
    TenonValue box{};
    store(box);
    return box;
  }

 private:
  TenonTensor* tensor_ = nullptr;
  TenonValue number_{};
};

/// The value of an attribute: none, a number, text, a list of numbers, a dtype or a device.
class Value {
 public:
  Value() = default;
  Value(std::nullopt_t /*none*/) {}
  template <Element T>
  Value(const T& number) : value_(detail::box(number)) {}
  Value(const Scalar& number) : value_(number.raw()) {}
  Value(DType dtype) : value_(detail::box(dtype)) {}
  Value(const Device& device) : value_(detail::box(device)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(std::string text) : value_(detail::box_of_kind(TENON_KIND_TEXT)), text_(std::move(text)) {}
  Value(std::vector<std::int64_t> integers)
      : value_(detail::box_of_kind(TENON_KIND_INTEGERS)), integers_(std::move(integers)) {}
  Value(std::vector<double> reals)
      : value_(detail::box_of_kind(TENON_KIND_REALS)), reals_(std::move(reals)) {}
  template <detail::IndexRange Range>
  Value(const Range& range)
      : Value(std::vector<std::int64_t>(std::begin(range), std::end(range))) {}
  template <std::same_as<Axes> Chosen>
  Value(const Chosen& axes) : Value(axes.all() ? Value() : Value(axes.list())) {}
  template <class T>
  Value(const std::optional<T>& optional) : Value(optional ? Value(*optional) : Value()) {}
  /// A list in braces, such as `{0, 2}`.
  template <class First, class Second, class... Rest>
    requires std::is_arithmetic_v<std::common_type_t<First, Second, Rest...>>
  Value(First first, Second second, Rest... rest)
      : Value(list_of<std::common_type_t<First, Second, Rest...>>(first, second, rest...)) {}

  /// The C form, which points into this object.
  [[nodiscard]] TenonValue raw() const {
    switch (value_.kind) {
      case TENON_KIND_TEXT: return detail::box(text_);
      case TENON_KIND_INTEGERS: return detail::box(integers_);
      case TENON_KIND_REALS: return detail::box(reals_);
      default: return value_;
    }
  }

 private:
  template <class Common, class... Numbers>
  static auto list_of(Numbers... numbers) {
    using Member = std::conditional_t<std::is_integral_v<Common>, std::int64_t, double>;
    return std::vector<Member>{static_cast<Member>(numbers)...};
  }

  TenonValue value_{};
  std::string text_;
  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;
};

/// A named setting of one call, such as `{"axis", 1}`.
struct Attribute {
  Attribute(std::string attribute_name, Value attribute_value)
      : name(std::move(attribute_name)), value(std::move(attribute_value)) {}

  std::string name;
  Value value;
};

using Attributes = std::vector<Attribute>;

}  // namespace tenon
