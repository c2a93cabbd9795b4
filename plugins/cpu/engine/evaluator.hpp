// Runs a program's steps on one tile after another, on one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/schedule.hpp"

namespace tenon::cpu {

class Evaluator {
 public:
  /// No tile is larger than those of `tiling`. The buffers live in the arena.
  Evaluator(const Schedule& schedule, const Tiling& tiling, Arena& arena);

  /// Where an input's element at the origin of the tiles is. At first it is the operand's data.
  std::byte*& origin(std::size_t input) { return places_[input].origin; }
  /// Where a tile of an output is. For one in place, the caller sets it before each tile.
  std::byte*& address(std::size_t value) { return places_[value].address; }

  void run(const Tile& tile);

 private:
  struct Place {
    /// Of the tile's consecutive elements.
    std::byte* address = nullptr;
    std::byte* origin = nullptr;
    /// A uniform value's element, or where the whole tile in an input's buffer came from.
    std::byte* source = nullptr;
  };

  /// Returns whether a uniform input has moved to another element.
  bool load(const Tile& tile);
  void update_uniform();
  void run_step(std::size_t index, std::byte* Place::* where, std::int64_t count);
  [[nodiscard]] Expression describe(std::size_t index, const Tile& tile, RowsAt* terminals) const;
  /// Runs this one, and perhaps those that follow it in the same pass. Returns the last.
  std::size_t run_expressions(std::size_t last, const Tile& tile);
  void prefetch(std::int64_t begin, std::int64_t end) const;

  const Schedule& schedule_;
  std::int64_t whole_volume_;
  std::span<Place> places_;
  std::span<const void*> arguments_;
  std::span<RowsAt> terminals_;
  std::span<Expression> chain_;
  /// The inputs to prefetch, and how many of a tile's elements before each step.
  std::span<std::size_t> fetched_;
  std::int64_t slice_ = 0;
  bool has_run_ = false;
};

}  // namespace tenon::cpu
