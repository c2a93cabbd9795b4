// Where each tensor of a run lies, and how long it lasts.
#include <map>
#include <set>

#include "graph/plan/schedule.hpp"

namespace tenon::graph {
namespace {

/// Hands out ranges of an arena: the smallest gap that fits, or else more at the end.
class Gaps {
 public:
  std::int64_t take(std::int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) return std::exchange(end_, end_ + bytes);
    const auto [size, offset] = *fit;
    remove(by_offset_.find(offset));
    if (size > bytes) insert(offset + bytes, size - bytes);
    return offset;
  }

  void give(std::int64_t offset, std::int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      remove(next);
    }
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += before->second;
        remove(before);
      }
    }
    if (offset + bytes == end_) {
      end_ = offset;
    } else {
      insert(offset, bytes);
    }
  }

  [[nodiscard]] std::int64_t end() const { return end_; }

 private:
  using ByOffset = std::map<std::int64_t, std::int64_t>;

  void insert(std::int64_t offset, std::int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void remove(ByOffset::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  ByOffset by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t end_ = 0;
};

/// Aligned as well as the devices' own allocators do it.
std::int64_t arena_bytes(const Slot& buffer) {
  const core::TensorState& layout = core::state(buffer.layout);
  const std::int64_t alignment = layout.place->is_host() ? 64 : 256;
  const std::int64_t bytes = layout.count * static_cast<std::int64_t>(size_of(layout.type()));
  // One that is absurdly large must fail when it is allocated, and not overflow here.
  return (std::min(bytes, std::int64_t{1} << 48) + alignment - 1) / alignment * alignment;
}

template <class Visit>
void for_each_slot(const Step& step, const Visit& visit) {
  for (const SlotIds* ids : {&step.inputs, &step.epilogue_operands, &step.outputs}) {
    for (const SlotId id : *ids) {
      if (id != absent) visit(id);
    }
  }
}

class Placer {
 public:
  explicit Placer(Schedule& schedule)
      : schedule_(schedule), last_step_(schedule.slots.size()), is_live_(schedule.slots.size()) {
    for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
      for_each_slot(schedule.steps[i], [&](SlotId id) { last_step_[holder_of(id)] = i; });
    }
    for (const SlotId id : schedule.outputs) last_step_[id] = SIZE_MAX;
  }

  void run() {
    for (std::size_t i = 0; i < schedule_.steps.size(); ++i) {
      Step& step = schedule_.steps[i];
      if (step.kind == Step::Kind::kernel || step.kind == Step::Kind::compiled) {
        step.arena = arena_for(step.node->device);
      }
      // A buffer that is filled part by part is first seen in a view.
      if (step.kind == Step::Kind::view) begin(step.inputs.front(), step);
      for (const SlotId id : step.outputs) begin(holder_of(id), step);
      for_each_slot(step, [&](SlotId id) {
        if (last_step_[holder_of(id)] == i) end(holder_of(id), step);
      });
    }
  }

 private:
  /// Any other tensor holds its memory itself.
  [[nodiscard]] SlotId holder_of(SlotId id) const {
    return schedule_.is_prebuilt(id) ? schedule_.slots[id].base : id;
  }

  void begin(SlotId id, Step& step) {
    Slot& slot = schedule_.slots[id];
    if (is_live_[id] || slot.kind == Slot::Kind::input || slot.kind == Slot::Kind::constant) return;
    is_live_[id] = true;
    if (slot.kind != Slot::Kind::buffer) return;
    if (slot.escapes) return step.allocates.push_back(id);
    slot.arena = arena_for(core::state(slot.layout).place);
    if (slot.overwrites != absent) {
      slot.arena_offset = schedule_.slots[slot.overwrites].arena_offset;
      is_live_[slot.overwrites] = false;
      return;
    }
    slot.arena_offset = gaps_[slot.arena].take(arena_bytes(slot));
    std::int64_t& bytes = schedule_.arenas[slot.arena].bytes;
    bytes = std::max(bytes, gaps_[slot.arena].end());
  }

  void end(SlotId id, Step& step) {
    if (!is_live_[id]) return;
    is_live_[id] = false;
    const Slot& slot = schedule_.slots[id];
    if (!schedule_.is_prebuilt(id)) return step.releases.push_back(id);
    gaps_[slot.arena].give(slot.arena_offset, arena_bytes(slot));
  }

  std::size_t arena_for(core::DeviceState* device) {
    const auto known = std::ranges::find(schedule_.arenas, device, &Arena::device);
    if (known != schedule_.arenas.end())
      return static_cast<std::size_t>(known - schedule_.arenas.begin());
    schedule_.arenas.push_back({device});
    gaps_.emplace_back();
    return gaps_.size() - 1;
  }

  Schedule& schedule_;
  std::vector<std::size_t> last_step_;
  std::vector<bool> is_live_;
  std::vector<Gaps> gaps_;
};

}  // namespace

void place_buffers(Schedule& schedule) {
  std::erase_if(schedule.steps, [&](const Step& step) {
    return step.kind == Step::Kind::view && schedule.is_prebuilt(step.outputs.front());
  });
  Placer(schedule).run();
  // An outline's storage is larger than all the rest of its slot.
  for (Slot& slot : schedule.slots) {
    if (slot.kind == Slot::Kind::constant || !slot.layout.defined()) continue;
    slot.layout = core::describe(core::state(slot.layout), slot.layout.raw()->strides);
  }
}

}  // namespace tenon::graph
