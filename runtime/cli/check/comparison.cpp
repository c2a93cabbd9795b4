// Comparing the outputs of two calls of an op, and saying where they differ.
#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "layouts.hpp"
#include "table.hpp"

namespace tenon::cli {
namespace {

std::string specs_of(const Outputs& outputs) {
  std::string text;
  for (const Values& output : outputs) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", to_string(output.dtype),
                        to_string(output.shape));
  }
  return "[" + text + "]";
}

/// As in " (from 1.5 and 2)", where it is plain which elements gave an output's.
std::string inputs_at(const Op& op, const Case& call, const Shape& shape, std::size_t i) {
  if (!op.elementwise) return "";
  std::string text;
  for (const Values& input : call.inputs) {
    if (input.shape != shape) return "";
    text += (text.empty() ? " (from " : " and ") + input.element_text(i);
  }
  return text + ")";
}

}  // namespace

Tolerance rounding_of(const Op& op, const Case& call, const Outputs& outputs) {
  Tolerance tolerance;
  double scale = 0;
  for (const Outputs* tensors : {&call.inputs, &outputs}) {
    for (const Values& values : *tensors) {
      const Tolerance own = default_tolerance(values.dtype);
      if (own.rtol > tolerance.rtol) tolerance = own;
      if (op.elementwise || !dtypes::inexact.contains(values.dtype)) continue;
      const double terms = tensors == &outputs ? 1 : static_cast<double>(values.count());
      scale = std::max(scale, magnitude(values) * std::sqrt(terms));
    }
  }
  tolerance.atol += tolerance.rtol * scale;
  return tolerance;
}

void expect_alike(const Op& op, const Case& call, const Outputs& actual, const Outputs& expected,
                  const std::string& source, const Likeness& likeness) {
  const auto same_spec = [](const Values& a, const Values& b) {
    return a.dtype == b.dtype && a.shape == b.shape;
  };
  if (!std::ranges::equal(actual, expected, same_spec)) {
    throw Fault(fmt::format("the outputs are {}, but {} gives {}", specs_of(actual), source,
                            specs_of(expected)));
  }
  for (std::size_t k = 0; k < actual.size(); ++k) {
    if (const auto at = first_difference(actual[k], expected[k], likeness)) {
      throw Fault(fmt::format("element {} of output {} is {}{}, but {} gives {}",
                              actual[k].index_text(*at), k, actual[k].element_text(*at),
                              inputs_at(op, call, actual[k].shape, *at), source,
                              expected[k].element_text(*at)));
    }
  }
}

void expect_all_written(const Outputs& first, const Outputs& second) {
  for (std::size_t k = 0; k < first.size(); ++k) {
    if (first[k].has_bytes_of(second[k])) continue;
    const auto holds = [](const Values& values, std::size_t i, Guarded::Fill fill) {
      return std::all_of(values.at(i), values.at(i + 1),
                         [&](std::byte byte) { return byte == static_cast<std::byte>(fill); });
    };
    for (std::size_t i = 0; i < first[k].count(); ++i) {
      if (holds(first[k], i, Guarded::Fill::target) &&
          holds(second[k], i, Guarded::Fill::other_target)) {
        throw Fault(fmt::format(
            "the shape rule gives output {} the shape {}, but its element {} is never written", k,
            to_string(first[k].shape), first[k].index_text(i)));
      }
    }
  }
}

}  // namespace tenon::cli
