// Turns a function of single elements into a tile function for the CPU's elementwise engine.
#pragma once

#include <array>
#include <cstdint>
#include <tenon/detail/adapter.hpp>
#include <tuple>

namespace tenon::detail {

/// `Function` takes elements of type T, one for each input, and then the op's attributes.
template <class Function, class T>
class ScalarKernel {
  using Deduced = decltype(signature_of<Function, T>());
  using Arguments = typename Deduced::Arguments;
  static constexpr std::size_t arity = std::tuple_size_v<Arguments>;
  template <std::size_t i>
  using Argument = std::tuple_element_t<i, Arguments>;

 public:
  static constexpr bool is_predicate =
      std::same_as<typename Deduced::Result, bool> && !std::same_as<T, bool>;
  static constexpr bool is_real_valued =
      dtypes::complex.contains(dtype_of<T>) && std::floating_point<typename Deduced::Result>;

  /// The tile function for `op`. The types alone cannot tell an input from an attribute of type T,
  /// so each split that they allow is compiled, and the record chooses.
  template <std::size_t inputs = 1>
  static TenonTileFunction tile_for(const TenonOp& op) {
    if (!std::same_as<T, bool> && is_predicate != ((op.flags & TENON_OP_PREDICATE) != 0)) {
      throw Error(ErrorCode::plugin,
                  std::string(op.name) +
                      ": it gives bools, so its scalar function must return bool for " +
                      to_string(dtype_of<T>));
    }
    if (dtypes::complex.contains(dtype_of<T>) &&
        is_real_valued != ((op.flags & TENON_OP_REAL_VALUED) != 0)) {
      throw Error(ErrorCode::plugin,
                  std::string(op.name) +
                      ": it is real-valued, so its scalar function must return a real number for " +
                      to_string(dtype_of<T>));
    }
    if (inputs <= op.input_count && op.inputs[inputs - 1].dtypes != 0) {
      throw Error(
          ErrorCode::plugin,
          std::string(op.name) + ": a scalar function takes no input with dtypes of its own");
    }
    if constexpr (inputs <= arity) {
      if constexpr (std::same_as<Argument<inputs - 1>, T>) {
        if (op.input_count != inputs) return tile_for<inputs + 1>(op);
        return select(op, std::make_index_sequence<inputs>{},
                      std::make_index_sequence<arity - inputs>{});
      }
    }
    throw Error(ErrorCode::plugin, std::string(op.name) + ": its scalar function must start with " +
                                       std::to_string(op.input_count) + " parameters of type " +
                                       to_string(dtype_of<T>) + ", one for each input");
  }

 private:
  template <std::size_t... input, std::size_t... attribute>
  static TenonTileFunction select(const TenonOp& op, std::index_sequence<input...> /*inputs*/,
                                  std::index_sequence<attribute...> /*attributes*/) {
    constexpr std::size_t first = sizeof...(input);
    if constexpr ((is_attribute<Argument<first + attribute>> && ...)) {
      const std::array<Parameter, arity> parameters{
          (static_cast<void>(input), Parameter{Parameter::tensor})...,
          parameter_of<Argument<first + attribute>>()...};
      std::ignore = Matcher(op, Role::kernel, parameters);
      return [](void* state, const void* const* inputs, void* output, std::size_t count,
                [[maybe_unused]] const TenonValue* attributes) {
        return guard([&] {
          loop(*static_cast<const Function*>(state), static_cast<Output*>(output), count,
               std::array{static_cast<const Stored*>(inputs[input])...},
               std::index_sequence<input...>{},
               unbox<Argument<first + attribute>>(attributes[attribute], "an attribute")...);
        });
      };
    } else {
      throw Error(
          ErrorCode::plugin,
          std::string(op.name) + ": its scalar function takes more elements than it has inputs");
    }
  }

  template <class U>
  static constexpr bool is_attribute = !OneOf<U, float16, bfloat16>;

  /// Any nonzero byte is a true bool, which C++ does not allow of its own.
  using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
  using Output =
      std::conditional_t<is_predicate, bool, std::conditional_t<is_real_valued, real_of<T>, T>>;

  template <std::size_t... input, class... Attributes>
  static void loop(const Function& function, Output* output, std::size_t count,
                   std::array<const Stored*, sizeof...(input)> inputs,
                   std::index_sequence<input...> /*inputs*/, const Attributes... attributes) {
    for (std::size_t i = 0; i < count; ++i) {
      output[i] = static_cast<Output>(
          call_as<T>(function, static_cast<T>(inputs[input][i])..., attributes...));
    }
  }
};

}  // namespace tenon::detail
