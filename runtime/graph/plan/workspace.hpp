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
  /// The tensors of some slots, in `room`, which it moves past them.
  dispatch::TensorSpan gather(const SlotIds& ids, TenonTensor**& room) const {
    for (const SlotId id : ids) *room++ = (*this)[id];
    return {room - ids.size(), room};
  }
  /// Enough for any step.
  [[nodiscard]] TenonTensor** room() noexcept { return room_.data(); }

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

  const Schedule& schedule_;
  std::vector<Scratch> scratch_;
  std::vector<TenonTensor*> tensors_;
  std::vector<Tensor> held_;
  std::vector<Prebuilt> prebuilt_;
  std::vector<TenonTensor*> room_;
};

}  // namespace tenon::graph
