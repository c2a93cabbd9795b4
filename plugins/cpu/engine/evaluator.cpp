// For each tile: gathers the inputs that are not consecutive, brings the uniform values up to date,
// and runs the other steps, with prefetches between them.
#include "engine/evaluator.hpp"

#include <algorithm>
#include <cstring>
#include <tenon/error.hpp>
#include <utility>

#include "copy/streaming.hpp"

namespace tenon::cpu {

Evaluator::Evaluator(const Schedule& schedule, const Tiling& tiling, Arena& arena)
    : schedule_(schedule),
      whole_volume_(tiling.volume()),
      places_(arena.make<Place>(schedule.values.size())),
      arguments_(arena.make<const void*>(schedule.most_operands)),
      terminals_(arena.make<RowsAt>(schedule.terminal_count)),
      chain_(arena.make<Expression>(schedule.varying_steps)),
      fetched_(arena.make<std::size_t>(schedule.inputs.size())) {
  const std::int64_t buffer_bytes = (whole_volume_ * schedule.widest + line_size - 1) & -line_size;
  std::byte* const buffers = arena.buffer(schedule.buffer_count * buffer_bytes);
  std::size_t fetched_count = 0;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Schedule::Value& value = schedule.values[i];
    if (value.buffer >= 0) places_[i].address = buffers + value.buffer * buffer_bytes;
    if (i < schedule.inputs.size()) {
      places_[i].origin = schedule.inputs[i].data;
      if (value.is_in_place && value.ahead != 0 && value.other_uses != 0)
        fetched_[fetched_count++] = i;
    } else if (value.is_uniform) {
      places_[i].source = reinterpret_cast<std::byte*>(arena.make<std::max_align_t>(1).data());
    }
  }
  fetched_ = fetched_.first(fetched_count);
  if (fetched_count > 0) {
    const std::int64_t per_line = line_size / schedule.widest;
    slice_ = (1 + (whole_volume_ - 1) / (per_line * schedule.varying_steps)) * per_line;
  }
}

void Evaluator::run(const Tile& tile) {
  if (load(tile) || !has_run_) update_uniform();
  has_run_ = true;
  const std::int64_t count = tile.volume();
  // A burst of requests would fill the processor's queue, and stall the arithmetic behind it.
  std::int64_t fetched = slice_ == 0 ? count : 0;
  for (std::size_t i = schedule_.inputs.size(); i < places_.size(); ++i) {
    const Schedule::Value& value = schedule_.values[i];
    if (value.is_uniform || value.is_inlined) continue;
    if (fetched < count) {
      prefetch(fetched, std::min(fetched + slice_, count));
      fetched += slice_;
    }
    if (value.code.empty()) {
      run_step(i, &Place::address, count);
    } else {
      i = run_expressions(i, tile);
    }
  }
}

inline bool Evaluator::load(const Tile& tile) {
  bool has_moved = false;
  for (std::size_t i = 0; i < schedule_.inputs.size(); ++i) {
    const Operand& input = schedule_.inputs[i];
    Place& place = places_[i];
    std::byte* const start = place.origin + tile.offset(input);
    if (schedule_.values[i].is_in_place || schedule_.values[i].row_stride) {
      place.address = start;
    } else if (schedule_.values[i].is_uniform) {
      has_moved |= std::exchange(place.source, start) != start;
    } else {
      // A broadcast input is often the same in the next tile, unless one of them is at an edge.
      const bool whole = tile.volume() == whole_volume_;
      if (whole && place.source == start) continue;
      gather(schedule_.target, place.address, input, start - input.data, tile.extents());
      place.source = whole ? start : nullptr;
    }
  }
  return has_moved;
}

void Evaluator::update_uniform() {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Schedule::Value& value = schedule_.values[i];
    if (!value.is_uniform) continue;
    if (i >= schedule_.inputs.size()) run_step(i, &Place::source, 1);
    const Place& place = places_[i];
    if (value.buffer < 0 ||
        (has_run_ && std::memcmp(place.address, place.source, value.size) == 0)) {
      continue;
    }
    block_function(schedule_.target, value.size)({place.address, 0, value.size},
                                                 {place.source, 0, 0}, 1, whole_volume_);
  }
}

[[gnu::always_inline]] inline void Evaluator::run_step(std::size_t index, std::byte* Place::* where,
                                                       std::int64_t count) {
  const TenonStep& step = schedule_.program.steps[index - schedule_.inputs.size()];
  const Schedule::Value& value = schedule_.values[index];
  std::byte* const result = places_[index].*where;
  if (value.cast != nullptr) {
    value.cast(result, places_[step.operands[0]].*where, count);
  } else {
    for (int i = 0; i < step.operand_count; ++i) arguments_[i] = places_[step.operands[i]].*where;
    check(value.tile(step.kernel->state, arguments_.data(), result, count, step.attributes));
  }
}

[[gnu::always_inline]] inline Expression Evaluator::describe(std::size_t index, const Tile& tile,
                                                             RowsAt* terminals) const {
  const Schedule::Value& root = schedule_.values[index];
  bool has_rows = false;
  const auto rows_of = [&](std::size_t i) -> RowsAt {
    const Schedule::Value& value = schedule_.values[i];
    if (value.is_uniform) return {places_[i].source, 0};
    has_rows |= value.row_stride.has_value();
    return {places_[i].address, value.row_stride.value_or(tile.extents()[0] * root.size),
            schedule_.is_large && value.buffer < 0};
  };
  std::ranges::transform(root.operands, terminals, rows_of);
  const RowsAt result = rows_of(index);
  return {root.code,
          terminals,
          result,
          has_rows ? tile.extents()[1] : 1,
          has_rows ? tile.extents()[0] : tile.volume(),
          root.streams};
}

// One at a time, the light ones would wait for memory, and memory for the heavy ones.
[[gnu::always_inline]] inline std::size_t Evaluator::run_expressions(std::size_t last,
                                                                     const Tile& tile) {
  Expression* link = chain_.data();
  RowsAt* terminals = terminals_.data();
  *link = describe(last, tile, terminals);
  const std::int64_t size = schedule_.values[last].size;
  for (std::size_t i = last + 1; schedule_.is_large && i < places_.size(); ++i) {
    const Schedule::Value& value = schedule_.values[i];
    if (value.is_uniform || value.is_inlined) continue;
    if (value.code.empty() || value.size != size) break;
    terminals += schedule_.values[last].operands.size();
    link[1] = describe(i, tile, terminals);
    if (!chain_.front().may_lead(link[1])) break;
    link->next = link + 1;
    ++link;
    last = i;
  }
  expression_function(schedule_.target, size)(chain_.front());
  return last;
}

[[gnu::always_inline]] inline void Evaluator::prefetch(std::int64_t begin, std::int64_t end) const {
  for (const std::size_t input : fetched_) {
    const Schedule::Value& value = schedule_.values[input];
    const std::byte* const tile = places_[input].address;
    const std::int64_t last = value.ahead + end * value.size;
    for (std::int64_t byte = value.ahead + begin * value.size; byte < last; byte += line_size) {
      cpu::prefetch(tile, byte);
    }
  }
}

}  // namespace tenon::cpu
