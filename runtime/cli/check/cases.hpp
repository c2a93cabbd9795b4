// The calls on which an op is tried: its samples, and variations of their shapes and values.
#pragma once

#include "subject.hpp"
#include "values.hpp"

namespace tenon::cli {

struct Case {
  enum Kind : std::uint8_t {
    declared,    ///< A sample as it is. The op may refuse any other kind.
    resized,     ///< With other shapes: empty, 0-d, or long enough for vectors and threads.
    equal_rows,  ///< With values that a broadcast view can hold.
    special,     ///< With special_values.
    edge,        ///< With edge_values.
  };

  /// As in "sample 0 with special values, (3, 5) and (5,)".
  [[nodiscard]] std::string text() const;

  Kind kind;
  std::size_t sample;
  std::vector<Values> inputs;
  Attributes attributes;
};

Case declared_case(const Op& op, std::size_t sample, DType dtype);

/// The declared cases, and then the resized ones. Each `draw` has other values.
std::vector<Case> ordinary_cases(const Op& op, DType dtype, std::uint64_t draw = 0);

/// Those, and then the rest.
std::vector<Case> cases_of(const Op& op, DType dtype);

}  // namespace tenon::cli
