// Expressions: trees of plain arithmetic in float32 or float64, computed in registers.
//
// A machine with one accumulator of several vectors runs their instructions. Choosing an
// instruction then costs little beside its work, and no value between the terminals and the root
// goes to memory.
#pragma once

#include <tenon/c/plugin.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "vector/target.hpp"

namespace tenon::cpu {

/// The steps that an expression can hold. They give the bits of their tile kernels.
enum class Arithmetic : std::uint8_t {
  none,
  copy,
  negate,
  square,
  root,
  add,
  subtract,
  multiply,
  divide
};

Arithmetic arithmetic_of(Target target, TenonTileFunction tile);

struct Instruction {
  enum class Action : std::uint8_t {
    load,
    add,
    subtract,
    multiply,
    divide,
    /// These take the accumulator second.
    subtract_from,
    divide_into,
    /// Of the operand and the `factor`, which is a row.
    add_product,
    subtract_product,
    negate,
    square,
    root,
    push
  };
  /// A `single` operand has one element in each row, which stands for all.
  enum class Source : std::uint8_t { row, single, stack };

  /// The action of a step, whose first operand is in the accumulator unless it is `reversed`.
  static constexpr Action action_of(Arithmetic step, bool reversed) {
    if (step == Arithmetic::negate) return Action::negate;
    if (step == Arithmetic::square) return Action::square;
    if (step == Arithmetic::root) return Action::root;
    if (step == Arithmetic::subtract) return reversed ? Action::subtract_from : Action::subtract;
    if (step == Arithmetic::divide) return reversed ? Action::divide_into : Action::divide;
    return step == Arithmetic::add ? Action::add : Action::multiply;
  }

  Action action;
  Source source = Source::row;
  /// Positions among the operands.
  std::uint16_t operand = 0;
  std::uint16_t factor = 0;
  /// For rows: it acts on this many consecutive operands, in turn.
  std::uint16_t count = 1;
};

/// Enough for a tree of 2^8 terminals.
inline constexpr int deepest_stack = 8;

/// Rows whose elements are consecutive.
struct RowsAt {
  std::byte* data;
  std::int64_t stride;
  /// Whether they come from so far that they are worth prefetching.
  bool is_prefetched = false;
};

struct Expression {
  std::span<const Instruction> code;
  const RowsAt* operands;
  /// It may coincide with an operand.
  RowsAt result;
  std::int64_t rows;
  std::int64_t columns;
  /// Whether the result bypasses the cache.
  bool streams = false;
  /// Another, which follows it on each few vectors.
  const Expression* next = nullptr;

  /// Streaming stores need the alignment that the first expression's vectors have.
  [[nodiscard]] bool may_lead(const Expression& other) const {
    const auto gap = reinterpret_cast<std::uintptr_t>(other.result.data) -
                     reinterpret_cast<std::uintptr_t>(result.data);
    return other.rows == rows && (!other.streams || (rows == 1 && gap % 64 == 0));
  }
};

using ExpressionFunction = void (*)(const Expression& expression);

/// The instructions of one step on the operands 0 and 1.
constexpr std::array<Instruction, 2> binary_code(Arithmetic step, bool is_first_single,
                                                 bool is_second_single) {
  const auto source = [](bool is_single) {
    return is_single ? Instruction::Source::single : Instruction::Source::row;
  };
  return {{{Instruction::Action::load, source(is_first_single), 0},
           {Instruction::action_of(step, false), source(is_second_single), 1}}};
}

/// For elements of 4 or 8 bytes.
ExpressionFunction expression_function(Target target, std::int64_t size);

}  // namespace tenon::cpu
