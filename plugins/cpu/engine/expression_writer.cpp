// Gathers a program's arithmetic steps into expressions, and writes their instructions.
#include "engine/expression_writer.hpp"

namespace tenon::cpu {
namespace {

using Action = Instruction::Action;
using Source = Instruction::Source;

class ExpressionWriter {
 public:
  ExpressionWriter(Schedule& schedule, Arena& arena)
      : values_(schedule.values),
        first_step_(schedule.program.input_count),
        // No step adds more instructions or terminals.
        code_(arena.make<Instruction>(2 * schedule.program.step_count)),
        terminals_(arena.make<std::int32_t>(2 * schedule.program.step_count)) {}

  void write_root(std::size_t index) {
    step_ = index - first_step_;
    instruction_count_ = terminal_count_ = 0;
    write(static_cast<std::int32_t>(index));
    values_[index].code = code_.first(instruction_count_);
    values_[index].operands = terminals_.first(terminal_count_);
    code_ = code_.subspan(instruction_count_);
    terminals_ = terminals_.subspan(terminal_count_);
  }

 private:
  [[nodiscard]] bool is_terminal(std::int32_t index) const { return !values_[index].is_inlined; }
  [[nodiscard]] bool is_single(std::int32_t index) const {
    return values_[index].is_uniform || values_[index].is_single;
  }
  [[nodiscard]] bool is_product(std::int32_t index) const {
    const Schedule::Value& value = values_[index];
    return value.is_inlined && value.arithmetic == Arithmetic::multiply &&
           is_terminal(value.operands[0]) && is_terminal(value.operands[1]) &&
           !(is_single(value.operands[0]) && is_single(value.operands[1]));
  }

  std::uint16_t add_terminal(std::int32_t index) {
    values_[index].last_use = std::max(values_[index].last_use, step_);
    terminals_[terminal_count_] = index;
    return static_cast<std::uint16_t>(terminal_count_++);
  }

  Instruction& emit(Instruction instruction) { return code_[instruction_count_++] = instruction; }
  Instruction& emit(Action action, std::int32_t terminal) {
    return emit(
        {action, is_single(terminal) ? Source::single : Source::row, add_terminal(terminal)});
  }

  void emit_or_repeat(Action action, std::int32_t terminal) {
    Instruction& last = code_[instruction_count_ - 1];
    if (last.action == action && last.source == Source::row && !is_single(terminal)) {
      add_terminal(terminal);
      ++last.count;
    } else {
      emit(action, terminal);
    }
  }

  void emit_product(Arithmetic sum, std::int32_t product) {
    const std::span factors = values_[product].operands;
    const std::size_t row = is_single(factors[1]) ? 0 : 1;
    const std::uint16_t factor = add_terminal(factors[row]);
    emit(sum == Arithmetic::add ? Action::add_product : Action::subtract_product, factors[1 - row])
        .factor = factor;
  }

  void load(std::int32_t index) {
    if (!is_terminal(index)) return write(index);
    emit(Action::load, index);
  }

  /// Leaves the step's value in the accumulator.
  void write(std::int32_t index) {
    const Arithmetic step = values_[index].arithmetic;
    std::int32_t first = values_[index].operands.front();
    std::int32_t second = values_[index].operands.back();
    if (step < Arithmetic::add) {
      load(first);
      if (step != Arithmetic::copy) emit({Instruction::action_of(step, false)});
      return;
    }
    // The larger side goes first, which keeps the stack shallow.
    const bool reversed = values_[second].steps > values_[first].steps;
    if (reversed) std::swap(first, second);
    load(first);
    if (is_terminal(second)) {
      emit_or_repeat(Instruction::action_of(step, reversed), second);
    } else if (is_product(second) &&
               (step == Arithmetic::add || (step == Arithmetic::subtract && !reversed))) {
      emit_product(step, second);
    } else {
      emit({Action::push});
      write(second);
      emit({Instruction::action_of(step, !reversed), Source::stack});
    }
  }

  std::span<Schedule::Value> values_;
  std::size_t first_step_;
  /// What is still free.
  std::span<Instruction> code_;
  std::span<std::int32_t> terminals_;
  /// Of the present root.
  std::size_t step_ = 0;
  std::size_t instruction_count_ = 0;
  std::size_t terminal_count_ = 0;
};

}  // namespace

void write_expressions(Schedule& schedule, Arena& arena) {
  const std::span values = schedule.values;
  const auto is_expression = [](const Schedule::Value& value) {
    return value.arithmetic != Arithmetic::none && !value.is_uniform;
  };
  for (Schedule::Value& value : values) {
    if (!is_expression(value)) continue;
    int steps = 1;
    for (const std::int32_t index : value.operands) {
      Schedule::Value& operand = values[index];
      if (!is_expression(operand) || operand.uses != 1 || operand.other_uses != 0 ||
          operand.steps >= 1 << (deepest_stack - 1))
        continue;
      operand.is_inlined = true;
      steps += operand.steps;
    }
    value.steps = steps;
  }
  // From here on, a terminal counts for nothing.
  for (Schedule::Value& value : values) value.steps = value.is_inlined ? value.steps : 0;
  schedule.varying_steps = static_cast<int>(std::ranges::count_if(
      values.subspan(schedule.inputs.size()),
      [](const Schedule::Value& value) { return !value.is_uniform && !value.is_inlined; }));
  if (std::ranges::none_of(values, is_expression)) return;
  ExpressionWriter writer(schedule, arena);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_expression(values[i]) && !values[i].is_inlined) writer.write_root(i);
  }
}

}  // namespace tenon::cpu
