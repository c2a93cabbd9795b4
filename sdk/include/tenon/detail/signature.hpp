// The parameters of an op's C++ function: deduced from its type, and matched to the op's record.
#pragma once

#include <array>
#include <span>
#include <string>
#include <tenon/detail/unbox.hpp>
#include <tenon/plugin/context.hpp>
#include <tenon/plugin/shapes.hpp>

namespace tenon::detail {

enum class Role : std::uint8_t {
  shape_rule,
  definition,
  kernel,
  gradient_rule,
  tangent_rule,
  batch_rule
};

/// What one parameter takes.
struct Parameter {
  enum Takes : std::uint8_t { context, attribute, unused, spec, specs, tensor, tensors };

  Takes takes;
  TenonKind kind = TENON_KIND_NONE;
  bool takes_none = false;

  [[nodiscard]] constexpr bool is_list() const { return takes == specs || takes == tensors; }
};

template <class T>
constexpr Parameter parameter_of() {
  if constexpr (std::same_as<T, Context>) {
    return {Parameter::context};
  } else if constexpr (std::same_as<T, Unused>) {
    return {Parameter::unused};
  } else if constexpr (OneOf<T, Tensor, TensorSpec>) {
    return {std::same_as<T, Tensor> ? Parameter::tensor : Parameter::spec};
  } else if constexpr (OneOf<T, std::vector<Tensor>, std::vector<TensorSpec>>) {
    return {std::same_as<T, std::vector<Tensor>> ? Parameter::tensors : Parameter::specs};
  } else {
    return {Parameter::attribute, kind_of<T>(), takes_none<T>};
  }
}

template <class Returned, class... Parameters>
struct Signature {
  using Result = Returned;
  using Arguments = std::tuple<Parameters...>;
};

template <class Result, class... Parameters>
Signature<Result, std::remove_cvref_t<Parameters>...> deduce(Result (*)(Parameters...));
template <class Result, class Lambda, class... Parameters>
Signature<Result, std::remove_cvref_t<Parameters>...> deduce(Result (Lambda::*)(Parameters...)
                                                                 const);

template <class Function, class... Types>
concept InstantiatesWith = requires { deduce(&Function::template operator()<Types...>); };

/// The Signature of a function or lambda. A generic lambda's type parameters are all set to T.
template <class Function, class T = void>
auto signature_of() {
  if constexpr (std::is_pointer_v<Function>) {
    return decltype(deduce(Function{})){};
  } else if constexpr (requires { &Function::operator(); }) {
    return decltype(deduce(&Function::operator())){};
  } else if constexpr (std::is_void_v<T>) {
    static_assert(!std::is_void_v<T>,
                  "name the types of the function's parameters; only a kernel or a scalar function "
                  "with listed types can be generic");
  } else if constexpr (InstantiatesWith<Function, T>) {
    return decltype(deduce(&Function::template operator()<T>)) {};
  } else if constexpr (InstantiatesWith<Function, T, T>) {
    return decltype(deduce(&Function::template operator()<T, T>)) {};
  } else {
    return decltype(deduce(&Function::template operator()<T, T, T>)) {};
  }
}

template <class Arguments>
inline constexpr std::array<Parameter, 0> parameters_of{};
template <class... Types>
inline constexpr std::array<Parameter, sizeof...(Types)> parameters_of<std::tuple<Types...>>{
    parameter_of<Types>()...};

/// Checks a function's parameters against an op's record, and notes which tensors it reads.
class Matcher {
 public:
  Matcher(const TenonOp& op, Role role, std::span<const Parameter> parameters)
      : op_(op), role_(role) {
    bool expects_gradient = role == Role::gradient_rule || role == Role::tangent_rule;
    // A rule may stop early, and a function that takes the Context can read the rest from there.
    bool may_stop_early = expects_gradient || role == Role::shape_rule;
    for (const Parameter& parameter : parameters) {
      if (parameter.takes == Parameter::context) {
        may_stop_early = true;
      } else if (parameter.takes == Parameter::attribute) {
        match_attribute(parameter);
      } else if (!std::exchange(expects_gradient, false)) {
        match_tensor(parameter);
      }
    }
    if (expects_gradient) {
      fail(role == Role::gradient_rule ? "must take the output's gradient first"
                                       : "must take the input's tangent first");
    }
    if (may_stop_early) return;
    if (inputs_ < op.input_count) fail("has no parameter for the input", op.inputs[inputs_].name);
    if (attributes_ < op.attribute_count) {
      fail("has no parameter for the attribute", op.attributes[attributes_].name);
    }
  }

  /// The masks of a gradient rule with these parameters.
  [[nodiscard]] const TenonGradientRule& needs() const { return needs_; }

 private:
  void match_attribute(const Parameter& parameter) {
    if (attributes_ == op_.attribute_count) {
      fail("takes more attributes than the " + std::to_string(attributes_) + " declared");
    }
    const TenonParameter& declared = op_.attributes[attributes_++];
    if (parameter.kind != declared.kind) {
      fail(std::string("takes ") + describe_kind(parameter.kind) + " where " +
               describe_kind(declared.kind) + " is declared for the attribute",
           declared.name);
    }
    const bool none_by_default = (declared.flags & TENON_PARAMETER_OPTIONAL) != 0 &&
                                 declared.default_value.kind == TENON_KIND_NONE;
    if ((none_by_default || (declared.flags & TENON_PARAMETER_NULLABLE) != 0) &&
        !parameter.takes_none) {
      fail("needs a std::optional for the attribute", declared.name);
    }
  }

  void match_tensor(const Parameter& parameter) {
    const bool used = parameter.takes != Parameter::unused;
    if (inputs_ == op_.input_count) {
      if (role_ == Role::shape_rule || role_ == Role::definition || role_ == Role::batch_rule) {
        fail("takes more tensors than the " + std::to_string(inputs_) + " declared");
      }
      if (used) needs_.saves_outputs = 1;
      return;
    }
    const std::uint32_t bit = 1U << inputs_;
    const TenonParameter& declared = op_.inputs[inputs_++];
    if (!used) return;
    if (parameter.is_list() != ((declared.flags & TENON_PARAMETER_LIST) != 0)) {
      fail(parameter.is_list() ? "takes a list for the single input"
                               : "takes one tensor for the list",
           declared.name);
    }
    const bool reads =
        parameter.takes == Parameter::tensor || parameter.takes == Parameter::tensors;
    (reads ? needs_.saved_inputs : needs_.described_inputs) |= bit;
  }

  [[noreturn]] void fail(const std::string& problem, const char* name = nullptr) const {
    constexpr const char* roles[] = {"shape rule",    "definition",   "kernel",
                                     "gradient rule", "tangent rule", "batch rule"};
    throw Error(ErrorCode::plugin, std::string(op_.name) + ": its " +
                                       roles[static_cast<std::size_t>(role_)] + " " + problem +
                                       (name != nullptr ? std::string(" \"") + name + "\"" : ""));
  }

  const TenonOp& op_;
  Role role_;
  std::size_t inputs_ = 0;
  std::size_t attributes_ = 0;
  TenonGradientRule needs_ = sized<TenonGradientRule>();
};

}  // namespace tenon::detail
