// One copy, and the two ways to carry it out.
#pragma once

#include <tenon/detail/resources.hpp>

#include "copy/axes.hpp"
#include "copy/moves.hpp"

namespace tenon::cpu {

struct CopyJob {
  CopyLayout layout;
  std::int64_t target_size;  ///< Of an element.
  std::int64_t source_size;
  std::int64_t traffic;  ///< The bytes read and written in all.
  CastFunction cast;
  CastFunction streaming_cast;  ///< May be null.
  bool converts;
  bool streaming;
  Target vector_target;
  TenonRuntime* runtime;

  /// Calls `body(begin, end)` on ranges of `boxes` equal parts, on as many threads as pay.
  void share_out(std::int64_t boxes, const auto& body) const {
    constexpr std::int64_t least_traffic = std::int64_t{128} << 10;
    if (traffic < 2 * least_traffic) {
      body(0, boxes);
    } else {
      detail::parallel_for(runtime, boxes, divide_up(boxes, traffic / least_traffic), body);
    }
  }
};

/// Takes any layout, with no planning. It is fast if long rows run the same way on both sides.
void copy_by_rows(CopyJob& job);

/// For transposes and short rows. The target's first axis must be contiguous.
void copy_by_tiles(CopyJob& job);

}  // namespace tenon::cpu
