// Workspace: the tensors of one run of a plan. It serves run after run, one at a time.
#include "graph/plan/workspace.hpp"

namespace tenon::graph {

using namespace core;

// The arenas follow the slots.
Workspace::Workspace(const Schedule& schedule)
    : schedule_(schedule),
      scratch_(schedule.arenas.size()),
      tensors_(schedule.slots.size() + schedule.arenas.size()),
      held_(tensors_.size()) {
  for (SlotId id = 0; id < schedule.slots.size(); ++id) {
    const Slot& slot = schedule.slots[id];
    if (slot.kind == Slot::Kind::constant) tensors_[id] = slot.layout.raw();
    if (!schedule.is_prebuilt(id)) continue;
    const Slot& base = schedule.slots[slot.base];
    const bool is_input = base.kind == Slot::Kind::input;
    prebuilt_.push_back({describe(state(slot.layout), slot.layout.raw()->strides),
                         is_input ? slot.base : schedule.slots.size() + base.arena,
                         base.arena_offset + slot.byte_offset});
    tensors_[id] = prebuilt_.back().tensor.raw();
  }
  std::size_t most = 0;
  for (const Step& step : schedule.steps) {
    most = std::max(most, step.inputs.size() + step.outputs.size() + step.epilogue_operands.size());
  }
  operands_.resize(most);
}

void Workspace::start(TenonRuntime& runtime, dispatch::TensorSpan inputs) {
  std::ranges::copy(inputs, tensors_.begin());
  for (std::size_t i = 0; i < scratch_.size(); ++i) {
    const Arena& arena = schedule_.arenas[i];
    const std::int64_t bytes = arena.bytes + scratch_[i].wanted;
    if (bytes == 0) continue;
    Tensor memory = allocate(runtime, *arena.device, DType::uint8, {&bytes, 1});
    auto* const start = static_cast<std::byte*>(memory.raw()->data);
    scratch_[i].memory = {start + arena.bytes, start + bytes};
    hold(static_cast<SlotId>(schedule_.slots.size() + i), std::move(memory));
  }
  constexpr std::uint64_t protections = TENON_TENSOR_READ_ONLY | TENON_TENSOR_FROZEN;
  for (const auto& [tensor, source, byte_offset] : prebuilt_) {
    const TensorState& memory = state(tensors_[source]);
    TensorState& own = state(tensor);
    own.data = static_cast<std::byte*>(memory.data) + byte_offset;
    own.storage = memory.storage;
    own.flags = (own.flags & ~protections) | (memory.flags & protections);
  }
}

void Workspace::hold_new(TenonRuntime& runtime, SlotId id) {
  const TensorState& like = state(schedule_.slots[id].layout);
  hold(id, allocate(runtime, *like.place, like.type(), shape_of(like),
                    like.is_contiguous() ? nullptr : like.strides));
}

void Workspace::hold_view(const Step& step) {
  const Slot& slot = schedule_.slots[step.outputs.front()];
  const TensorState& like = state(slot.layout);
  hold(step.outputs.front(), view(state(tensors_[step.inputs.front()]), like.type(), shape_of(like),
                                  like.strides, slot.byte_offset));
}

TenonError* Workspace::call_kernel(TenonRuntime& runtime, const Step& step,
                                   const Operands& operands) {
  const Node& node = *step.node;
  dispatch::Frame frame(runtime, *node.op, *node.device, operands.inputs,
                        node.attribute_values().data());
  frame.show_as(*step.choice.version);
  frame.prepare_kernel(operands.inputs, operands.outputs);
  frame.spare = scratch(step.arena);
  TenonProgram epilogue;
  if (step.program != nullptr) {
    epilogue = step.program->describe(operands.of_epilogue, operands.outputs);
    epilogue.stream = dispatch::enqueue(*node.device, operands.of_epilogue, operands.outputs);
    frame.epilogue = &epilogue;
  }
  TenonError* const error = step.choice.kernel->run(step.choice.kernel->state, &frame);
  note_scratch(step.arena, frame.scratch_bytes);
  return error;
}

bool Workspace::finish() noexcept {
  bool is_whole = true;
  for (Prebuilt& prebuilt : prebuilt_) {
    if (!prebuilt.tensor.defined()) continue;
    TensorState& own = state(prebuilt.tensor);
    if (own.references.unique()) [[likely]] {
      own.storage = nullptr;
      continue;
    }
    // A kernel has kept it, so it becomes an ordinary view.
    own.storage->references.add();
    prebuilt.tensor = {};
    is_whole = false;
  }
  for (SlotId id : schedule_.outputs) held_[id] = {};
  std::fill(held_.begin() + std::ssize(schedule_.slots), held_.end(), Tensor());
  return is_whole;
}

}  // namespace tenon::graph
