// How a reduction is cut up. The kept axes and the reduced axes are tiled apart, and a tile of each
// makes a leaf: a matrix that the reducer folds into one state for each output.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "engine/reduction.hpp"
#include "engine/tiling.hpp"

namespace tenon::cpu {

/// The kept axes, or the reduced ones.
struct Space {
  Space(const Reduction& reduction, bool reduced);

  [[nodiscard]] const Operand& input() const { return operands[0]; }
  [[nodiscard]] const Operand& output() const { return operands[1]; }

  std::array<Operand, 2> operands;
  Tiling tiling;
};

/// It depends on shapes, layouts and dtypes alone. All threads read it.
struct Leaves {
  struct Cast {
    CastFunction convert;
    std::int64_t from_size;
    std::int64_t to_size;
  };

  /// The most elements in a leaf that goes through a buffer.
  static constexpr std::int64_t buffered_elements = 2048;

  Leaves(Target chosen, const Reduction& source);

  [[nodiscard]] std::int64_t volume() const {
    return kept.tiling.volume() * reduced.tiling.volume();
  }
  /// The axes along which a leaf's rows run, and those from row to row.
  [[nodiscard]] const Space& inner() const { return along ? reduced : kept; }
  [[nodiscard]] const Space& outer() const { return along ? kept : reduced; }

  Target target;
  const Reduction& reduction;
  Space kept;
  Space reduced;
  /// The input's element at the origin of both spaces.
  std::byte* first;
  std::array<Cast, 2> casts;
  std::size_t cast_count = 0;
  /// The largest size that an element has on its way to the reducer.
  std::int64_t widest;
  /// Whether each row makes one state, or each column.
  bool along = true;
  /// Set if the leaves are rows as they lie in the input.
  std::optional<std::int64_t> row_stride;
  /// The bytes from most leaves to the next.
  std::int64_t ahead = 0;
};

}  // namespace tenon::cpu
