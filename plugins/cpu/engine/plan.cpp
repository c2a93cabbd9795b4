// Chooses a program's tiles and buffers.
#include "engine/plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "engine/grain.hpp"

namespace tenon::cpu {
namespace {

// A tile's size is the bytes of its widest value.

/// A few values of this size fit in the first-level cache together.
constexpr std::int64_t largest_tile = 8 << 10;
/// Tiles this short keep reads and streaming stores in flight at the same time.
constexpr std::int64_t smallest_tile = 1 << 10;
/// Operands that disagree on the innermost axis need long runs along two axes.
constexpr std::int64_t crossed_tile = 32 << 10;
/// Rows shorter than this are better gathered into long ones than taken one by one.
constexpr std::int64_t short_row = 32;
/// From this length on, a row is worth a tile of its own, which is then used where it lies.
constexpr std::int64_t long_row = 512;

/// Lays out the space of the outputs' shape, to which the inputs are broadcast.
void describe(Plan& plan) {
  const TenonProgram& program = plan.program;
  const TenonTensor& first = *program.outputs[0];
  for (std::size_t i = 0; i < plan.operands.size(); ++i) {
    const TenonTensor& tensor =
        *(i < program.output_count ? program.outputs[i] : program.inputs[i - program.output_count]);
    Operand& operand = plan.operands[i];
    operand.point_at(tensor);
    std::size_t rank = 0;
    for (int axis = first.rank - 1, own = tensor.rank - 1; axis >= 0; --axis, --own) {
      if (first.shape[axis] == 1) continue;
      const bool repeats = own < 0 || tensor.shape[own] == 1;
      operand.strides[rank] = repeats ? 0 : tensor.strides[own] * operand.element_size;
      plan.tiling.sizes[rank++] = first.shape[axis];
    }
    plan.tiling.rank = rank;
  }
  plan.tiling.simplify(plan.operands);
}

/// Whether another axis than the first is innermost in some operand's memory.
bool is_crossed(const Plan& plan) {
  for (std::size_t axis = 1; axis < plan.tiling.rank; ++axis) {
    for (const Operand& operand : plan.operands) {
      const std::int64_t distance = std::abs(operand.strides[axis]);
      if (distance != 0 && distance < std::abs(operand.strides[0])) return true;
    }
  }
  return false;
}

/// The axis that lengthens the operand's runs of memory in a tile, if tiles do not span them all.
std::optional<std::size_t> next_axis(const Tiling& tiling, const Operand& operand) {
  std::optional<std::size_t> best;
  for (std::size_t axis = 0; axis < tiling.rank; ++axis) {
    if (tiling.spans(axis) || operand.strides[axis] == 0) continue;
    if (!best || std::abs(operand.strides[axis]) < std::abs(operand.strides[*best])) best = axis;
  }
  return best;
}

/// Doubles tiles again and again, each time for the operand whose runs are the shortest.
void grow_crossed(Tiling& tiling, std::span<const Operand> operands, std::int64_t limit) {
  for (std::int64_t volume = 1; 2 * volume <= limit; volume = tiling.volume()) {
    std::optional<std::size_t> chosen;
    std::int64_t shortest = INT64_MAX;
    for (const Operand& operand : operands) {
      const auto axis = next_axis(tiling, operand);
      if (!axis) continue;
      const std::int64_t run = std::abs(operand.strides[*axis]) * tiling.extents[*axis];
      if (run < shortest) chosen = axis;
      shortest = std::min(shortest, run);
    }
    if (!chosen) return;
    tiling.grow(*chosen, 2 * volume);
  }
}

/// Grows tiles along the first `rank` axes, in order.
void grow_in_order(Tiling& tiling, std::size_t rank, std::int64_t limit) {
  for (std::size_t axis = 0; axis < rank; ++axis) {
    tiling.grow(axis, limit);
    if (!tiling.spans(axis)) return;
  }
}

void choose_tiles(Plan& plan, std::int64_t widest) {
  Tiling& tiling = plan.tiling;
  const std::int64_t count = plan.program.outputs[0]->count;
  if (!is_crossed(plan)) {
    // More steps need more buffers. And a broadcast input fills its buffer once, which for a small
    // tensor is much of the work unless it has several tiles.
    const std::int64_t most = plan.program.step_count == 1 ? largest_tile : largest_tile / 2;
    const std::int64_t bytes =
        plan.streams ? smallest_tile : std::clamp(count * widest / 4, 2 * smallest_tile, most);
    grow_in_order(tiling, tiling.sizes[0] < long_row ? tiling.rank : 1, bytes / widest);
  } else if (count * widest <= crossed_tile) {
    grow_in_order(tiling, tiling.rank, count);
  } else {
    grow_crossed(tiling, plan.operands, crossed_tile / widest);
  }
}

bool is_also_an_input(const Plan& plan, std::size_t output) {
  return std::ranges::any_of(
      plan.operands.subspan(plan.program.output_count),
      [&](const Operand& input) { return input.data == plan.operands[output].data; });
}

/// An output that was just read is in the cache already, and bypassing it would only cost.
bool should_stream(const Plan& plan) {
  const TenonProgram& program = plan.program;
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < program.output_count; ++i) {
    const Operand& output = plan.operands[i];
    const bool has_long_runs = output.strides[0] == output.element_size &&
                               (plan.tiling.sizes[0] >= long_row ||
                                (program.outputs[i]->flags & TENON_TENSOR_CONTIGUOUS) != 0);
    if (!has_long_runs || is_also_an_input(plan, i)) return false;
    bytes += program.outputs[i]->count * output.element_size;
  }
  // The threshold is that of a copy that touches as much memory.
  for (const TenonTensor* input : std::span(program.inputs, program.input_count)) {
    bytes += input->count * static_cast<std::int64_t>(size_of(DType{input->dtype}));
  }
  return worth_streaming(bytes);
}

PlaneFunction choose_plane(const Plan& plan) {
  const TenonProgram& program = plan.program;
  const TenonStep& step = program.steps[0];
  if (program.step_count != 1 || program.output_count != 1 || step.operand_count != 2 ||
      plan.streams || plan.tiling.sizes[0] < short_row) {
    return nullptr;
  }
  const auto& output = plan.operands[0];
  const auto [smaller, larger] =
      std::minmax(plan.input(step.operands[0]).strides[0], plan.input(step.operands[1]).strides[0]);
  const std::int64_t size = output.element_size;
  const bool fits =
      output.strides[0] == size && larger == size && (smaller == size || smaller == 0);
  return fits ? plane_variant(plan.target, step.kernel->tile) : nullptr;
}

/// Finds each value's dtype and last use. Returns the size of the widest.
std::int64_t trace_values(Plan& plan, PlanScratch& scratch) {
  const TenonProgram& program = plan.program;
  const std::span values = scratch.make<Plan::Value>(program.input_count + program.step_count);
  for (std::size_t i = 0; i < program.input_count; ++i) {
    values[i].dtype = DType{program.inputs[i]->dtype};
  }
  for (std::size_t i = 0; i < program.step_count; ++i) {
    const TenonStep& step = program.steps[i];
    Plan::Value& value = values[program.input_count + i];
    value.dtype = DType{step.dtype};
    for (int j = 0; j < step.operand_count; ++j) values[step.operands[j]].last_use = i;
    if (step.kernel == nullptr) {
      value.cast = cast_function(plan.target, value.dtype, values[step.operands[0]].dtype);
    } else {
      value.tile = step.kernel->tile;
    }
  }
  plan.values = values;
  std::size_t widest = 1;
  for (const Plan::Value& value : values) widest = std::max(widest, size_of(value.dtype));
  return static_cast<std::int64_t>(widest);
}

/// Has steps write straight into the outputs, where that overwrites nothing that is still needed.
void place_outputs(Plan& plan) {
  const TenonProgram& program = plan.program;
  for (std::size_t i = 0; i < program.output_count; ++i) {
    const auto index = static_cast<std::size_t>(program.output_values[i]);
    Plan::Value& value = plan.values[index];
    value.last_use = program.step_count;
    if (!plan.tiling.is_dense(plan.operands[i])) continue;
    const bool is_last_kernel = index + 1 == plan.values.size() && value.tile != nullptr;
    if (!plan.streams) {
      if (is_last_kernel || !is_also_an_input(plan, i)) value.operand = static_cast<int>(i);
    } else if (is_last_kernel && program.output_count == 1) {
      if (const TenonTileFunction variant = streaming_variant(plan.target, value.tile)) {
        value.tile = variant;
        value.operand = static_cast<int>(i);
      }
    }
  }
}

/// An input keeps its buffer, which then need not be filled again if the next tile is the same.
/// Steps reuse those of values that are no longer needed, so that a long program stays in cache.
void assign_buffers(Plan& plan, PlanScratch& scratch) {
  const TenonProgram& program = plan.program;
  for (std::size_t i = 0; i < program.input_count; ++i) {
    if (plan.tiling.is_dense(plan.input(i))) {
      plan.values[i].operand = static_cast<int>(program.output_count + i);
    } else {
      plan.values[i].buffer = plan.buffer_count++;
    }
  }
  const int first = plan.buffer_count;
  const std::span needed_until = scratch.make<std::size_t>(program.step_count);
  for (std::size_t step = 0; step < program.step_count; ++step) {
    Plan::Value& value = plan.values[program.input_count + step];
    if (value.operand >= 0) continue;
    value.buffer = first;
    while (value.buffer < plan.buffer_count && needed_until[value.buffer - first] >= step) {
      ++value.buffer;
    }
    needed_until[value.buffer - first] = value.last_use;
    plan.buffer_count = std::max(plan.buffer_count, value.buffer + 1);
  }
}

}  // namespace

Plan::Plan(Target chosen, const TenonProgram& source, PlanScratch& scratch)
    : target(chosen),
      program(source),
      operands(scratch.make<Operand>(source.output_count + source.input_count)) {
  describe(*this);
  streams = should_stream(*this);
  plane = choose_plane(*this);
  std::int64_t widest = operands[0].element_size;
  if (plane == nullptr) {
    widest = trace_values(*this, scratch);
    choose_tiles(*this, widest);
    place_outputs(*this);
    assign_buffers(*this, scratch);
  }
  std::int64_t cost = 0;
  for (const TenonStep& step : std::span(program.steps, program.step_count)) {
    cost += cost_of(step, widest);
  }
  // With no buffer to keep in cache, a tile is only a unit of work for the threads.
  if (buffer_count == 0) {
    grow_in_order(tiling, plane != nullptr && tiling.rank > 1 ? 2 : 1,
                  std::max<std::int64_t>(grain_cost / cost, 1));
  }
  buffer_bytes = tiling.volume() * widest;
  grain = 1 + (grain_cost - 1) / (tiling.volume() * cost);
}

}  // namespace tenon::cpu
