// Running a check of a whole op, and not of one kernel, on each of the op's samples.
#pragma once

#include "functions.hpp"
#include "table.hpp"

namespace tenon::cli {

/// Gets a function that calls the op as the sample does, and inputs for it.
using SampleCheck = std::function<void(const Function& function, const Tensors& inputs)>;

/// Runs it in real and in complex numbers, as precise as the op allows. With `needs_inexact`, it
/// leaves out samples that have no floating or complex input.
void check_samples(Row& row, const Subject& subject, const Op& op, bool needs_inexact,
                   const SampleCheck& check);

}  // namespace tenon::cli
