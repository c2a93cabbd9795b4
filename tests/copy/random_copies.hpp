// A fixture that draws seeded random copies.
#pragma once

#include <algorithm>
#include <numeric>

#include "copy/reference.hpp"
#include "cpu/fixture.hpp"

namespace tenon::test {

class RandomCopies : public OnEachTarget {
 protected:
  DType any_dtype() { return all_dtypes.at(below(all_dtypes.size())); }

  /// Up to seven axes, short and long, with from `count` to twice as many elements.
  Shape shape_of_about(std::int64_t count) {
    Shape sizes;
    for (std::int64_t others = below(7); others > 0; --others) {
      const std::int64_t size = 1 + below(std::min<std::int64_t>(count, one_of({4, 9, 40, 700})));
      sizes.push_back(size);
      count = (count + size - 1) / size;
    }
    sizes.push_back(count);
    std::ranges::shuffle(sizes, generator);
    return sizes;
  }

  /// Mostly permuted. Every other one also has some axes with gaps, reversed or broadcast.
  Side any_side(const Shape& sizes, DType dtype, bool may_broadcast) {
    Shape order = sizes;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::reverse(order);  // The innermost first, where it often stays.
    if (below(4) != 0) std::shuffle(order.begin() + below(2), order.end(), generator);
    Side side{dtype, sizes, below(2) * below(64)};
    const bool irregular = below(2) == 0;
    const auto sometimes = [&] { return irregular && below(5) == 0; };
    std::int64_t stride = 1;
    bool has_gaps = false;
    for (const std::int64_t axis : order) {
      side.strides[axis] = 0;
      if (may_broadcast && sometimes()) continue;
      if (!has_gaps && sometimes()) {
        stride += one_of<std::int64_t>({1, 2, stride});
        has_gaps = true;
      }
      side.strides[axis] = sometimes() ? -stride : stride;
      stride *= sizes[axis];
    }
    return side;
  }

  /// A copy that reads and writes at least this many bytes. Half of them cast.
  testing::AssertionResult any_copy_is_right(std::int64_t bytes) {
    const DType from = any_dtype();
    const DType to = below(2) == 0 ? from : any_dtype();
    const Shape sizes = shape_of_about(1 + bytes / static_cast<int>(size_of(from) + size_of(to)));
    const Side target = any_side(sizes, to, false);
    return copies_right(runtime, sizes, target, any_side(sizes, from, true));
  }
};

}  // namespace tenon::test
