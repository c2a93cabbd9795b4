// Workspace: the tensors of one run of a plan. It serves run after run, one at a time.
#pragma once

#include "graph/plan/schedule.hpp"

namespace tenon::graph {

/// A prebuilt tensor is made once. Each run points it into that run's arena or inputs, without a
/// reference to the storage, which the run holds anyway.
class Workspace {
 public:
  explicit Workspace(const Schedule& schedule);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { finish(); }

  /// Borrows the inputs, and allocates the arenas.
  void start(TenonRuntime& runtime, dispatch::TensorSpan inputs);
  /// Lets go of all memory. Returns whether it can serve again.
  bool finish() noexcept;

  [[nodiscard]] TenonTensor* operator[](SlotId id) const {
    return id != absent ? tensors_[id] : nullptr;
  }
  void hold(SlotId id, Tensor tensor) noexcept {
    tensors_[id] = tensor.raw();
    held_[id] = std::move(tensor);
  }
  /// The end of an arena, which is as large as any kernel's scratch memory was in earlier runs.
  [[nodiscard]] std::span<std::byte> scratch(std::size_t arena) const {
    return scratch_[arena].memory;
  }
  void note_scratch(std::size_t arena, std::size_t bytes) noexcept {
    scratch_[arena].wanted = std::max(scratch_[arena].wanted, static_cast<std::int64_t>(bytes));
  }

  /// Allocates what begins with a step, and lets go of what ends with it.
  void before(TenonRuntime& runtime, const Step& step) {
    for (const SlotId id : step.allocates) hold_new(runtime, id);
  }
  void after(const Step& step) noexcept {
    for (const SlotId id : step.releases) hold(id, {});
  }

  struct Operands {
    dispatch::TensorSpan inputs;
    dispatch::TensorSpan outputs;
    dispatch::TensorSpan of_epilogue;
  };
  /// They last until the next call.
  [[nodiscard]] Operands operands_of(const Step& step) {
    TenonTensor** next = operands_.data();
    const auto gather = [&](const SlotIds& ids) {
      for (const SlotId id : ids) *next++ = (*this)[id];
      return dispatch::TensorSpan(next - ids.size(), next);
    };
    return {gather(step.inputs), gather(step.outputs), gather(step.epilogue_operands)};
  }

  /// Carries out a step that is a view.
  void hold_view(const Step& step);
  /// Gives a step to its kernel, with its epilogue and with scratch memory from its arena.
  [[nodiscard]] TenonError* call_kernel(TenonRuntime& runtime, const Step& step,
                                        const Operands& operands);

 private:
  struct Prebuilt {
    Tensor tensor;
    /// An input, or past those an arena.
    std::size_t source;
    std::int64_t byte_offset;
  };

  struct Scratch {
    std::span<std::byte> memory;
    std::int64_t wanted = 0;
  };

  void hold_new(TenonRuntime& runtime, SlotId id);

  const Schedule& schedule_;
  std::vector<Scratch> scratch_;
  std::vector<TenonTensor*> tensors_;
  std::vector<Tensor> held_;
  std::vector<Prebuilt> prebuilt_;
  /// Enough for any step.
  std::vector<TenonTensor*> operands_;
};

}  // namespace tenon::graph
