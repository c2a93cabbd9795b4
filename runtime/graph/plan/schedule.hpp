// Schedule: an optimised graph for inputs of known layouts, as steps on numbered tensors.
#pragma once

#include "graph/ir/aliases.hpp"
#include "graph/plan/program.hpp"

namespace tenon::graph {

class Differentiable;

/// An index into a schedule's slots, or `absent`.
using SlotId = ValueId;
using SlotIds = ValueIds;

/// One tensor of a run.
struct Slot {
  enum class Kind : std::uint8_t {
    input,
    constant,
    /// New memory of a known layout.
    buffer,
    view,
    /// Whatever a step returns.
    returned
  };

  Kind kind;
  /// A constant itself, or else a tensor without elements in the slot's layout if that is known.
  Tensor layout{};
  /// The slot whose memory it views, or itself, and how far its first element is from that one's.
  SlotId base = absent;
  std::int64_t byte_offset = 0;

  // These are about a base together with its views.
  /// The position of the last node that needs it.
  std::size_t last_use = 0;
  /// Whether it reaches the caller, or an op that might keep it.
  bool escapes = false;
  /// For a buffer: one whose place it can take, since a program reads that for the last time.
  SlotId overwrites = absent;
  /// For a buffer that does not escape.
  std::size_t arena = 0;
  std::int64_t arena_offset = 0;
};

struct Step {
  enum class Kind : std::uint8_t { view, kernel, program, copy, call, recorded_program, compiled };

  Kind kind;
  const Node* node;
  SlotIds inputs{};
  /// With the targets in the places of the outputs that go there.
  SlotIds outputs{};
  dispatch::Choice choice{};
  /// For a program, or a kernel with an epilogue.
  std::shared_ptr<const Program> program{};
  SlotIds epilogue_operands{};
  /// For a program whose output is part of what a later node writes into.
  bool fills_target = false;
  /// Recorded calls share it.
  std::shared_ptr<const Differentiable> differentiable{};
  /// For the profiler, if the op's own does not do.
  std::string name{};

  // From `place_buffers`.
  /// For a kernel or a compiled part: that of its device, at whose end it gets its scratch memory.
  std::size_t arena = 0;
  /// Buffers outside the arenas, to be allocated before it.
  SlotIds allocates{};
  /// Tensors of the run's own that are not needed after it.
  SlotIds releases{};
};

struct Arena {
  core::DeviceState* device;
  std::int64_t bytes = 0;
};

struct Schedule {
  /// Whether the slot's tensor can be made once, and pointed at each run's memory.
  [[nodiscard]] bool is_prebuilt(SlotId id) const {
    const Slot& slot = slots[id];
    return (slot.kind == Slot::Kind::buffer || slot.kind == Slot::Kind::view) &&
           !slots[slot.base].escapes;
  }

  /// The graph's inputs come first.
  std::vector<Slot> slots;
  std::vector<Step> steps;
  SlotIds outputs;
  std::vector<Arena> arenas;
};

/// Chooses a step for each node, and works out the layouts. It points into the graph.
Schedule schedule_for(const Graph& graph, dispatch::TensorSpan inputs,
                      const Overlaps& overlaps = {});

/// Gives each buffer that does not escape a place in its device's arena, says when the others begin
/// and end, and drops the steps of prebuilt views.
void place_buffers(Schedule& schedule);

}  // namespace tenon::graph
