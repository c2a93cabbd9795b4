// Finds a program's uniform values, and shares as few buffers as it can among the others.
#include "engine/schedule.hpp"

#include <algorithm>
#include <bit>

#include "engine/expression_writer.hpp"
#include "engine/grain.hpp"

namespace tenon::cpu {
namespace {

/// What one tile of all operands may take. Each is needed for only some of the steps.
constexpr std::size_t operand_bytes = 32 << 10;

/// Uniform values come from inputs that repeat throughout a tile. One that a step needs as a whole
/// tile gets a buffer, which keeps its elements from tile to tile.
void find_uniform(Schedule& schedule) {
  const auto is_uniform = [&](std::int32_t index) { return schedule.values[index].is_uniform; };
  for (Schedule::Value& value : schedule.values.subspan(schedule.program.input_count)) {
    value.is_uniform = std::ranges::all_of(value.operands, is_uniform) &&
                       value.last_use != schedule.program.step_count;
    if (value.is_uniform || value.arithmetic != Arithmetic::none) continue;
    for (const std::int32_t index : value.operands) {
      int& buffer = schedule.values[index].buffer;
      if (is_uniform(index) && buffer < 0) buffer = schedule.buffer_count++;
    }
  }
}

}  // namespace

std::int64_t bytes_of(std::span<TenonTensor* const> tensors) {
  std::int64_t total = 0;
  for (auto next = tensors.begin(); next != tensors.end(); ++next) {
    const TenonTensor& tensor = **next;
    // An input may repeat a few elements without end.
    const std::int64_t bytes = std::min<std::int64_t>(tensor.count, std::int64_t{1} << 40) *
                               static_cast<std::int64_t>(size_of(DType{tensor.dtype}));
    const auto is_near = [&](const TenonTensor* other) {
      const auto gap = reinterpret_cast<std::intptr_t>(other->data) -
                       reinterpret_cast<std::intptr_t>(tensor.data);
      return other->count == tensor.count && std::abs(gap) < bytes / 2;
    };
    if (bytes < largest_tile || std::none_of(tensors.begin(), next, is_near)) total += bytes;
  }
  return total;
}

/// A step takes the buffer that was used last, of those whose values are no longer needed.
void Schedule::share_buffers(Arena& arena) {
  const std::span spare = arena.make<int>(program.step_count);
  std::size_t spare_count = 0;
  for (std::size_t step = 0; step < program.step_count; ++step) {
    Value& value = values[program.input_count + step];
    if (value.is_uniform || value.is_inlined) continue;
    const auto free_operands = [&](bool overwritable) {
      for (auto index = value.operands.begin(); index != value.operands.end(); ++index) {
        const Value& operand = values[*index];
        const bool ends = *index >= std::ssize(inputs) && operand.last_use == step &&
                          !operand.is_uniform && !operand.is_in_place;
        if (ends &&
            overwritable == (value.may_overwrite_operands() && value.size == operand.size) &&
            std::find(value.operands.begin(), index, *index) == index) {
          spare[spare_count++] = operand.buffer;
        }
      }
    };
    free_operands(true);
    if (!value.is_in_place) value.buffer = spare_count > 0 ? spare[--spare_count] : buffer_count++;
    free_operands(false);
  }
}

Schedule::Schedule(Target chosen, const TenonProgram& source, Arena& arena)
    : target(chosen),
      program(source),
      values(arena.make<Value>(source.input_count + source.step_count)) {
  const auto dtype_at = [&](std::size_t index) {
    return DType{index < program.input_count ? program.inputs[index]->dtype
                                             : program.steps[index - program.input_count].dtype};
  };
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i].size = static_cast<std::uint8_t>(size_of(dtype_at(i)));
    widest = std::max<std::int64_t>(widest, values[i].size);
  }
  for (std::size_t i = 0; i < program.step_count; ++i) {
    const TenonStep& step = program.steps[i];
    Value& value = values[program.input_count + i];
    value.operands = operands_of(step);
    if (step.kernel == nullptr) {
      const DType dtype{step.dtype};
      value.cast = cast_function(target, dtype, dtype_at(step.operands[0]));
      if (dtype == dtype_at(step.operands[0]) &&
          (dtype == DType::float32 || dtype == DType::float64))
        value.arithmetic = Arithmetic::copy;
    } else {
      value.tile = step.kernel->tile;
      value.arithmetic = arithmetic_of(target, value.tile);
    }
    for (const std::int32_t operand : value.operands) {
      values[operand].last_use = i;
      ++values[operand].uses;
      if (value.arithmetic == Arithmetic::none) ++values[operand].other_uses;
    }
    cost += cost_of(step, widest);
  }
  for (const std::int32_t output : std::span(program.output_values, program.output_count)) {
    values[output].last_use = program.step_count;
    ++values[output].uses;
    ++values[output].other_uses;
  }
}

void Schedule::grow_along_rows(Tiling& tiling, std::int64_t most_bytes) const {
  std::int64_t bytes = most_bytes;
  const bool has_rows = tiling.rank > 0 && tiling.sizes[0] * widest >= short_row_bytes;
  const auto needs_buffer = [&](const Value& value) {
    return !has_rows || value.arithmetic == Arithmetic::none || value.uses > 1;
  };
  if (program.step_count > 1 &&
      std::ranges::any_of(values.subspan(program.input_count), needs_buffer)) {
    // More steps need more buffers.
    const auto is_tensor = [](const TenonTensor* input) { return input->count > 1; };
    const std::size_t tensors =
        program.output_count +
        std::count_if(program.inputs, program.inputs + program.input_count, is_tensor);
    const auto share = static_cast<std::int64_t>(std::bit_floor(operand_bytes / tensors));
    bytes = std::min(bytes, std::clamp(share, smallest_tile, largest_tile / 2));
  }
  // A broadcast input fills its buffer once, which for a small tensor is much of the work unless it
  // has several tiles.
  const std::int64_t part = std::max(program.outputs[0]->count / 4, 2 * smallest_tile / widest);
  std::size_t axes = tiling.rank;
  if (has_rows && axes > 2 && tiling.sizes[0] * tiling.sizes[1] >= long_row / 2) axes = 2;
  if (has_rows && tiling.sizes[0] >= long_row) axes = 1;
  tiling.grow_in_order(axes, std::min(bytes / widest, part));
}

bool Schedule::has_long_rows(const Tiling& tiling) const {
  return tiling.rank > 1 && tiling.extents[0] * widest >= short_row_bytes &&
         tiling.extents[0] * tiling.extents[1] == tiling.volume();
}

void Schedule::lay_out(const Tiling& tiling, std::span<const Operand> operands, Arena& arena) {
  inputs = operands;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Value& value = values[i];
    value.is_in_place = tiling.is_dense(inputs[i]);
    value.is_uniform = !value.is_in_place && tiling.flat_stride(inputs[i]) == 0;
    if (value.is_in_place || value.is_uniform) continue;
    const PerAxis& strides = inputs[i].strides;
    if (has_long_rows(tiling) && value.other_uses == 0 &&
        (strides[0] == value.size || strides[0] == 0)) {
      value.row_stride = strides[1];
      value.is_single = strides[0] == 0;
    } else {
      // It keeps its buffer, which then need not be filled again if the next tile is the same.
      value.buffer = buffer_count++;
    }
  }
  find_uniform(*this);
  write_expressions(*this, arena);
  for (const Value& value : values) {
    const auto count = static_cast<int>(value.operands.size());
    most_operands = std::max(most_operands, count);
    if (!value.code.empty()) terminal_count += count;
  }
}

}  // namespace tenon::cpu
