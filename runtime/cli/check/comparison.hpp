// Comparing the outputs of two calls of an op, and saying where they differ.
#pragma once

#include "cases.hpp"

namespace tenon::cli {

using Outputs = std::vector<Values>;

/// What the least precise of a call's tensors allows. An op that may add up its inputs rounds in
/// proportion to them, however small the sum.
Tolerance rounding_of(const Op& op, const Case& call, const Outputs& outputs);

/// A difference is a Fault, which names `source` as where `expected` came from.
void expect_alike(const Op& op, const Case& call, const Outputs& actual, const Outputs& expected,
                  const std::string& source, const Likeness& likeness);

/// Takes the outputs of one call into targets with each of the two fills. An element that kept both
/// is a Fault.
void expect_all_written(const Outputs& first, const Outputs& second);

}  // namespace tenon::cli
